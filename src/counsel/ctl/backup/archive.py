"""Reads an archive. All of it is checked before any of it is used."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO

from pydantic import ValidationError

from counsel.config.paths import check_name
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.ctl.backup import layout
from counsel.ctl.output import byte_counter

_PRIVATE_FILES = (layout.DATABASE, f"{layout.DATABASE}-wal", layout.PINNED_HOSTS)


def objection(member: tarfile.TarInfo) -> str | None:
    """Why a backup cannot hold this, if it cannot."""
    path = PurePosixPath(member.name)
    if path.is_absolute() or ".." in path.parts or "\0" in member.name:
        return "leads out of Counsel's folders"
    if not (member.isreg() or member.isdir() or member.issym()):
        return "is no plain file, folder or symbolic link"
    match path.parts:
        case ("state", "agents", _, "home" | "workspace", _, *_) | ("state", "shared" | "memory", _, *_):
            is_in_place = True
        case ("config", _, *_) | ("state", "skills", *_):
            is_in_place = not member.issym()
        case ("state", "agents", _, "audiences", chat_id, "home" | "workspace", *rest):
            is_in_place = chat_id.isascii() and chat_id.isalnum() and (bool(rest) or member.isdir())
        case ("state", "agents", _, "private", "memories" | "old-transcripts", *rest):
            is_in_place = member.isdir() or (bool(rest) and member.isreg())
        case ("state", "agents", _, "private", name):
            is_in_place = member.isreg() and name in _PRIVATE_FILES
        case ("state", "spool", _, "hooks" | "notes", *rest):
            is_in_place = (member.isdir() and not rest) or (member.isreg() and len(rest) == 1)
        case ("state", "spool", *rest) if len(rest) <= 1:
            is_in_place = member.isdir()
        case ("units", folder, *rest) if fnmatchcase(folder, layout.DROP_INS):
            is_in_place = (member.isdir() and not rest) or (member.isreg() and len(rest) == 1)
        case (layout.MANIFEST,):
            is_in_place = member.isreg()
        case ("state", "agents", _, "home" | "workspace" | "private") | ("state", "agents", _):
            is_in_place = member.isdir()
        case () | ("config" | "state",) | ("state", "agents" | "shared" | "memory"):
            is_in_place = member.isdir()
        case _:
            is_in_place = False
    return None if is_in_place else "has no place in a backup"


class Archive:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file
        self.size = 0  # unpacked
        try:
            self.manifest = self._check()
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise self._refusal(f"it is damaged, or is no backup of Counsel's ({error})") from None

    def members(self) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        """Each with its content, if it is a file."""
        self._file.seek(0)
        with (
            gzip.open(self._file) as stream,
            tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as tar,
        ):
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]  # a workspace may hold millions
                member.name = str(PurePosixPath(member.name))
                yield member, tar.extractfile(member) if member.isreg() else None
            while stream.read(MIB):  # the checksum comes last
                pass

    def _check(self) -> layout.Manifest:
        manifest, links, parents = None, set[PurePosixPath](), set[PurePosixPath]()
        with byte_counter("Checking the archive") as advance:
            for member, content in self.members():
                if reason := objection(member):
                    raise self._refusal(f"{member.name[:200]!r} {reason}")
                path = PurePosixPath(member.name)
                parents.update(path.parents)
                if member.issym():
                    links.add(path)
                elif member.name == layout.MANIFEST and content:
                    manifest = self._read_manifest(content.read(MIB))
                self.size += member.size
                advance(member.size)
        if passed := links & parents:
            raise self._refusal(f"it puts files behind the link {str(min(passed))!r}")
        if manifest is None:
            raise self._refusal(
                f"it has no {layout.MANIFEST}, so it is cut short or is no backup of Counsel's"
            )
        return manifest

    def _read_manifest(self, data: bytes) -> layout.Manifest:
        try:
            manifest = layout.Manifest.model_validate_json(data)
            for name in manifest.agents:
                check_name(name)
        except (ValidationError, CounselError):
            raise self._refusal(f"its {layout.MANIFEST} is not valid") from None
        if manifest.format > layout.FORMAT:
            raise CounselError(
                f"{self._path} was made by Counsel {manifest.version}. Install that, or newer."
            )
        return manifest

    def _refusal(self, reason: str) -> CounselError:
        return CounselError(
            f"Cannot restore {self._path}: {reason}. Nothing was changed. "
            "Name a file that `counselctl backup` made."
        )
