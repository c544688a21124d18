"""A git folder beside the agent's caches that holds one day's snapshots of one checkout.

It has an index of its own and no branches. It borrows the checkout's objects, so it stores only what is not
committed. A snapshot is a tree, and old ones go with their whole store, so it needs no garbage collection.
"""

import hashlib
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from counsel.core.errors import CounselError

# A snapshot holds a file's bytes as they are, whatever the checkout's attributes say.
_ATTRIBUTES = "* -text -eol -filter -ident !working-tree-encoding !diff\n"
_SETTINGS = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "core.quotePath=false", "safe.directory=*")
GONE = "The snapshots of that turn are gone."


class Store:
    def __init__(self, root: str, path: str, day: int) -> None:
        self.checkout = Path(path)
        self.folder = Path(root, f"{day}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}")
        # Git records only whether a file is executable. This lists those that only their owner could read.
        self.private_files = self.folder / "private-files"

    def create(self) -> None:
        # The launcher runs one of these jobs at a time, so a lock is that of a job that was killed.
        (self.folder / "index.lock").unlink(missing_ok=True)
        if (attributes := self.folder / "info/attributes").exists():
            return
        facts = self.ask_checkout("rev-parse", "--show-object-format", "--git-path", "objects")
        algorithm, objects = os.fsdecode(facts).removesuffix("\n").split("\n", 1)
        attributes.parent.mkdir(parents=True, exist_ok=True)
        options = "--quiet", "--bare", "--template=", f"--object-format={algorithm}"
        _run(["init", *options], self.folder, {}, b"")
        (self.folder / "objects/info/alternates").write_bytes(bytes(self.checkout / objects) + b"\n")
        attributes.write_text(_ATTRIBUTES)

    def require(self, *trees: str) -> None:
        if not self.folder.is_dir() or b"missing" in self.git(
            "cat-file", "--batch-check", stdin="\n".join(trees).encode()
        ):
            raise CounselError(GONE)

    def git(self, *arguments: str, stdin: bytes = b"", index: str = "index") -> bytes:
        return _run(arguments, self._cwd, self._environment(index), stdin)

    def start_of(self, most: int, *arguments: str) -> bytes:
        """The first bytes of an output of any size."""
        with _start(arguments, self._cwd, self._environment("index")) as process:
            assert process.stdout
            if len(output := process.stdout.read(most)) == most:
                process.kill()
            elif process.wait():
                raise CounselError(GONE)
        return output

    def ask_checkout(self, *arguments: str) -> bytes:
        """Run a git command that only reads, with the checkout's own index and rules for ignoring files."""
        own = {"GIT_DIR": str(self.checkout / ".git"), "GIT_WORK_TREE": str(self.checkout)}
        return _run(arguments, self.checkout, own | {"GIT_OPTIONAL_LOCKS": "0"}, b"")

    def differences(self, before: str, after: str) -> dict[bytes, tuple[bytes, bytes]]:
        """For each path that differs, its mode and object in each tree, or b"" where it is absent."""
        fields = split(self.git("diff-tree", "-r", "-z", "--no-renames", before, after))
        found = {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old, new, status = header[1:].split()
            found[path] = (
                b"" if status == b"A" else b"%s %s" % (old_mode, old),
                b"" if status == b"D" else b"%s %s" % (new_mode, new),
            )
        return found

    @property
    def _cwd(self) -> Path:
        return self.checkout if self.checkout.is_dir() else self.folder

    def _environment(self, index: str) -> dict[str, str]:
        return {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self._cwd),
            "GIT_INDEX_FILE": str(self.folder / index),
            "GIT_CONFIG_GLOBAL": "/dev/null",
            "GIT_CONFIG_NOSYSTEM": "1",
        }


def split(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]


def joined(items: Iterable[bytes]) -> bytes:
    return b"".join(item + b"\0" for item in items)


def _start(arguments: Iterable[str], cwd: Path, env: dict[str, str]) -> subprocess.Popen[bytes]:
    command = ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments]
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": os.environ.get("HOME", "/"), **env}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe)


def _run(arguments: Iterable[str], cwd: Path, env: dict[str, str], stdin: bytes) -> bytes:
    with _start(arguments, cwd, env) as process:
        output, complaint = process.communicate(stdin)
    if process.returncode:
        raise CounselError(f"git failed: {' '.join(complaint.decode(errors='replace').split())[-300:]}")
    return output
