"""Reads the skill that `counselctl skills install` names: a folder, or a git repository at one commit."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from counsel.config.files import decode, misnamed, tidy
from counsel.core.errors import CounselError
from counsel.features.team.skills import contents, folders
from counsel.features.team.skills.contents import MAIN, Files

_URL = re.compile(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@[\w.-]+:\S+")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_PINNED = re.compile(r"(.+)[#@]([0-9a-fA-F]{40})")
_PERMALINK = re.compile(r"(https://[^/]+/.+?)(?:/-)?/(?:tree|blob)/([0-9a-f]{40})/?(.*)")
_GIT_SECONDS = 300


@dataclass(frozen=True)
class Found:
    name: str
    files: Files
    origin: str


@dataclass(frozen=True)
class Address:
    url: str
    commit: str
    path: str


def parse_address(source: str, commit: str | None, path: str) -> Address | None:
    """None if it is a plain folder."""
    if link := _PERMALINK.fullmatch(source):
        source, commit, path = link[1], commit or link[2], path or link[3]
    elif pinned := _PINNED.fullmatch(source):
        source, commit = pinned[1], commit or pinned[2]
    if not (commit or _URL.fullmatch(source)):
        return None
    if not _COMMIT.fullmatch((commit or "").lower()):
        raise CounselError(
            "A branch or a tag can change after you have read it. Give the 40 characters of a commit, "
            "as URL#COMMIT or with --commit. `git ls-remote URL` lists them."
        )
    url = source if _URL.fullmatch(source) else str(Path(source).resolve())
    return Address(url, (commit or "").lower(), path.removesuffix(MAIN).strip("/"))


def read(source: str, commit: str | None = None, path: str = "") -> Found:
    if address := parse_address(source, commit, path):
        public = re.sub(r"(?<=://)[^/]*@", "", address.url)  # a token may stand in the address
        name = PurePosixPath(address.path or public).name.removesuffix(".git")
        return _found(name, _from_git(address), f"{public}#{address.commit} {address.path}".strip())
    folder = Path(source, path).resolve()
    folder = folder.parent if folder.name == MAIN else folder
    if not (folder / MAIN).exists():
        inner = (str(file.parent.relative_to(folder)) for file in folder.glob(f"*/{MAIN}"))
        raise CounselError(misnamed(folder / MAIN) or _no_skill(str(folder), sorted(inner)))
    return _found(folder.name, folders.read(folder), str(folder))


def _found(default_name: str, files: Files, origin: str) -> Found:
    files = files | {MAIN: f"{tidy(decode(files.get(MAIN, b''), MAIN))}\n".encode()}
    contents.check(files)
    front = contents.front_matter(files)
    return Found(_name_from([front.get("name", ""), front.get("slug", ""), default_name]), files, origin)


def _name_from(candidates: list[str]) -> str:
    """Published skills often have a title as their `name`, so take the first that can name a skill."""
    spelled = [re.sub(r"[\s.]+", "-", each.lower()) for each in candidates]
    simplified = [re.sub(r"[^a-z0-9]+", "-", each)[:64].strip("-") for each in spelled]
    for name in (*spelled, *simplified):
        with suppress(CounselError):
            return contents.checked_name(name)
    return next(filter(None, candidates), "")


def _no_skill(place: str, inner: list[str]) -> str:
    advice = f"Choose one with --path: {', '.join(inner[:30])}." if inner else "Name the folder that has one."
    return f"There is no {MAIN} in {place}. {advice}"


def _from_git(address: Address) -> Files:
    """Nothing is checked out, so no hook, filter or link of the repository's has any effect."""
    with TemporaryDirectory() as folder:
        _git(folder, "init", "--quiet", "--bare")
        try:
            _git(folder, "fetch", "--quiet", "--depth=1", "--", address.url, address.commit)
        except CounselError:  # some servers give out only what a branch or a tag leads to
            refs = ("refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")
            _git(folder, "fetch", "--quiet", "--", address.url, *refs)
        try:
            listing = _git(folder, "ls-tree", "-r", "-z", "--long", f"{address.commit}^{{commit}}")
        except CounselError:
            raise CounselError(f"The repository has no commit {address.commit}. Check its id.") from None
        rows = (row.split("\t", 1) for row in listing.decode(errors="replace").split("\0") if row)
        tree = {path: facts.split() for facts, path in rows}
        prefix = f"{address.path}/" if address.path not in ("", ".") else ""
        if prefix + MAIN not in tree:
            inner = [path.removesuffix(f"/{MAIN}") for path in tree if path.endswith(f"/{MAIN}")]
            raise CounselError(_no_skill(address.path or "the top of the repository", inner))
        inside = {path.removeprefix(prefix): facts for path, facts in tree.items() if path.startswith(prefix)}
        kept = {
            path: facts
            for path, facts in inside.items()
            if not any(map(folders.is_left_out, path.split("/")))
        }
        if odd := [path for path, (mode, *_) in kept.items() if not mode.startswith("100")]:
            raise CounselError(f"{odd[0]} is a link or a submodule. Clone it, and install from a plain copy.")
        if (
            len(kept) > contents.MOST_FILES
            or sum(int(size) for *_, size in kept.values()) > contents.MOST_BYTES
        ):
            raise CounselError(contents.too_large())
        return {path: _git(folder, "cat-file", "blob", blob) for path, (_, _, blob, _) in kept.items()}


def _git(folder: str, *arguments: str) -> bytes:
    env = os.environ | {"GIT_DIR": folder, "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
    try:
        done = subprocess.run(["git", *arguments], env=env, capture_output=True, timeout=_GIT_SECONDS)
    except subprocess.TimeoutExpired:
        raise CounselError(
            f"git did not finish in {_GIT_SECONDS} s. Clone it, and name the folder."
        ) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise CounselError(
            f"git {arguments[0]} failed: {said.rstrip('.')}. Check the address and your access."
        )
    return done.stdout
