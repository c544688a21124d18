"""What is known of a local model, and whether this host can run it."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from counsel.config.paths import Paths

REVISION_FILE = "REVISION"


@dataclass(frozen=True, kw_only=True)
class Model:
    """Functions are named as `module:function`, so that their libraries are imported only where they run."""

    name: str  # in the config, and of its folder
    purpose: str  # `voice` or `recall`, which also names the extra
    repository: str  # on Hugging Face
    revision: str  # a commit
    files: tuple[str, ...]  # they keep their paths
    megabytes: int  # to download
    needs: tuple[str, ...]  # top-level modules of the extra
    # Takes the model's folder, and returns the function that answers a request. See `worker.Handler`.
    loader: str
    # Takes the folder of fetched files, and changes it into what the loader reads.
    converter: str | None = None
    is_default: bool = False
    is_addition: bool = False  # it works beside whichever model is chosen for its purpose

    def folder(self, paths: Paths) -> Path:
        return paths.state / "models" / self.name

    def is_fetched(self, paths: Paths) -> bool:
        try:
            return (self.folder(paths) / REVISION_FILE).read_text("utf-8").strip() == self.revision
        except (OSError, UnicodeError):
            return False

    @property
    def has_libraries(self) -> bool:
        return all(find_spec(module) for module in self.needs)

    @property
    def how_to_install(self) -> str:
        if Path(__file__).is_relative_to("/usr/lib/counsel"):
            return f"sudo apt install ./dist/extras/counsel-{self.purpose}_*.deb"
        return f"pip install '.[{self.purpose}]', in Counsel's source folder"

    def lack(self, paths: Paths) -> tuple[str, str] | None:
        """What keeps it from running here, and the command that fixes that."""
        if not self.has_libraries:
            return f"the extra `{self.purpose}` is not installed", self.how_to_install
        if not self.is_fetched(paths):
            sudo = "sudo " if paths.mode == "system" else ""
            name = self.purpose if self.is_default or self.is_addition else self.name
            return f"the model {self.name} has not been fetched", f"{sudo}counselctl models fetch {name}"
        return None
