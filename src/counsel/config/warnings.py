"""What loads, but does not work as it is written."""

from collections.abc import Iterator

from counsel.config.keys.hooks import LONGEST_HOOK
from counsel.config.load import Config


def warnings(config: Config) -> Iterator[str]:
    if config.agent.sandbox.memory and config.paths.mode == "home":
        yield f"{config.where('sandbox', 'memory')}: nothing enforces it in the foreground. Use systemd."
    for event, groups in config.agent.hooks.commands.items():
        if any(hook.timeout > LONGEST_HOOK for group in groups for hook in group.hooks):
            yield (
                f"{config.where('hooks', event)}: a timeout is in seconds, and Counsel ends a hook after "
                f"{LONGEST_HOOK} at most."
            )
