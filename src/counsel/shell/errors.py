"""Why a job does not start."""

from counsel.config.load import Config
from counsel.core.errors import CounselError


class ShellUnavailable(CounselError):
    pass


def how_to_isolate(mode: str) -> str:
    if mode == "system":
        return "systemd must be able to apply PrivateNetwork=, which in a container takes CAP_NET_ADMIN"
    return "This host must allow user namespaces. Where it does not, use the system unit"


class NotIsolated(ShellUnavailable):
    def __init__(self, config: Config) -> None:
        need = how_to_isolate(config.paths.mode)
        super().__init__(
            f"`network.mode: {config.agent.network.mode}` cannot be enforced, since the shell does not get a "
            f"network of its own. {need}. Or set the mode to `open` with: counselctl edit {config.name}"
        )
