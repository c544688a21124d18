"""Makes and removes worktrees. A checkout's config and hooks can run anything, so git runs as the shell."""

import asyncio
import re
from dataclasses import dataclass

from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.runtime.commands import run_command
from counsel.runtime.runtime import Runtime
from counsel.shell import client

_MOST_SECONDS = 120
_UNPUSHED = 3
_COMMIT = re.compile(r"[0-9a-f]{40,64}")

# Each script gets the checkout, the branch and the worktree as $1, $2 and $3. In a private chat, $4 is the
# team's checkout of that name, which is read-only there.
_ADD = """
if [ ! -e "$1" ] && [ -n "$4" ] && [ -e "$4/.git" ]; then
    git clone --quiet --no-local "$4" "./$1" || exit 1
    url=$(git -C "$4" remote get-url origin 2>/dev/null) && git -C "./$1" remote set-url origin "$url"
fi
[ -e "$1/.git" ] || { echo "$1 is not a checkout in your workspace" >&2; exit 1; }
echo "$(git -C "./$1" remote get-url origin 2>/dev/null)"
[ -e "$3/.git" ] && { echo "It was there already."; exit 0; }
cd "./$1" && git check-ref-format --branch "$2" >/dev/null && git worktree prune || exit 1
if git remote get-url origin >/dev/null 2>&1 && ! timeout 60 git fetch --quiet origin 2>/dev/null; then
    echo "The fetch from origin failed, so it may be behind."
fi
has() { git rev-parse --quiet --verify "$1" >/dev/null; }
if has "refs/heads/$2"; then
    git worktree add --quiet "$3" "$2" && echo "It continues the local branch."
elif has "refs/remotes/origin/$2"; then
    git worktree add --quiet --track -b "$2" "$3" "origin/$2" && echo "It continues origin/$2."
else
    base=$(git symbolic-ref --quiet --short refs/remotes/origin/HEAD) && has "$base" || base=HEAD
    git worktree add --quiet --no-track -b "$2" "$3" "$base" && echo "It starts from $base."
fi
"""
# $5 is the head of its merged pull request, if that is known. With $6, only merged work goes.
_REMOVE = f"""
[ -e "$3" ] || {{ git -C "./$1" worktree prune; exit 0; }}
[ -e "$3/.git" ] || {{ echo "$3 is no longer a worktree" >&2; exit 1; }}
tree=$3 branch=$2 merged=$5
g() {{ git -C "$tree" "$@"; }}
keep() {{ echo "$1"; exit {_UNPUSHED}; }}
fetch() {{ timeout 30 git -C "$tree" fetch --quiet --no-recurse-submodules "$remote" "$1" 2>/dev/null; }}
fetched() {{ fetch "$1" && g rev-parse --quiet --verify FETCH_HEAD; }}
is_within() {{ tip=$1; shift; left=$(g rev-list -n1 --ignore-missing "$tip" --not "$@") && [ -z "$left" ]; }}
has_same_changes() {{ same=$(g cherry "$base" "$1") && ! echo "$same" | grep -q '^+'; }}
# By a merge, a squash or a rebase. A branch that changes no file proves nothing by its content.
is_merged() {{
    is_within "$1" "$base" && return
    fork=$(g merge-base "$base" "$1") && ! g diff --quiet "$fork" "$1" || return 1
    [ "$(g merge-tree --write-tree "$base" "$1" 2>/dev/null)" = "$(g rev-parse "$base^{{tree}}")" ] && return
    has_same_changes "$(g commit-tree -p "$fork" -m squashed "$1^{{tree}}")" && return
    [ -z "$(g rev-list -n1 --merges "$base..$1")" ] && has_same_changes "$1"
}}

changes=$(g status --porcelain --untracked-files=normal --ignore-submodules=none) || exit 1
[ -z "$changes" ] || keep "it has changes that are not committed"
unpushed='git rev-list -n1 --branches HEAD --not --remotes $(cat "$(git rev-parse --git-path shallow)")'
inner=$(g submodule --quiet foreach --recursive "$unpushed" 2>/dev/null) || exit 1
[ -z "$inner" ] || keep "a submodule has commits that are not pushed"

remote=$(g remote | grep -x origin || g remote | head -n1)
tips=$(g rev-list --no-walk --ignore-missing HEAD "refs/heads/$branch") || exit 1
for tip in $tips; do
    if [ -z "$6" ]; then
        is_within "$tip" --remotes $merged && continue
        # A clone of one branch does not note what it pushed, and others may have added to the pull request.
        is_within "$tip" --remotes $(fetched "refs/heads/$branch") && continue
        [ -n "$merged" ] && is_within "$tip" --remotes $(fetched "$merged") && continue
    else
        g reflog show --format=%gs "refs/heads/$branch" | grep -q '^commit' || keep "no work was done in it"
    fi
    base=$(fetched HEAD) && is_merged "$tip" && continue
    base=$(git -C "./$1" rev-parse HEAD) && is_merged "$tip" && continue
    keep "it has commits that are not pushed"
done
git -C "./$1" worktree remove --force "$3" || exit 1  # git removes none with submodules unless forced
git -C "./$1" branch --quiet -D "$2" || true
"""


@dataclass(frozen=True)
class Worktree:
    runtime: Runtime
    session: Session  # in whose shell it is
    repo: str
    branch: str
    folder: str

    @property
    def path(self) -> str:
        return str(self.runtime.config.for_audience(self.session.audience).dirs.workspace / self.folder)

    async def add(self) -> tuple[str, str]:
        """Returns the address of `origin`, if there is one, and what it starts from, in words."""
        finished = await self._run(_ADD)
        if finished.code:
            raise CounselError(f"No worktree was made: {_words(finished.stderr)}")
        origin, _, start = finished.stdout.partition(b"\n")
        return origin.decode(errors="replace"), _words(start)

    async def remove(self, merged_commit: str, *, only_if_merged: bool) -> str | None:
        """Returns why it was kept, if it was."""
        commit = merged_commit if _COMMIT.fullmatch(merged_commit) else ""
        finished = await self._run(_REMOVE, commit, "only if merged" * only_if_merged)
        if finished.code == 0:
            return None
        return _words(finished.stdout if finished.code == _UNPUSHED else finished.stderr) or "git failed"

    async def _run(self, script: str, *more: str) -> client.Finished:
        audience = self.session.audience
        teams = (
            self.runtime.config.dirs.workspace / self.repo
            if audience.is_private and not audience.is_guest
            else ""
        )
        command = ["/bin/sh", "-c", script, "sh", self.repo, self.branch, self.path, str(teams), *more]
        try:
            async with asyncio.timeout(_MOST_SECONDS):
                return await run_command(self.runtime, self.session, command, 4096)
        except TimeoutError:
            raise CounselError(f"git took more than {_MOST_SECONDS} seconds. Try again.") from None


def _words(output: bytes) -> str:
    return shorten(" ".join(output.decode(errors="replace").split()), 500)
