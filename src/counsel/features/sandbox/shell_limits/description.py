"""The system prompt's lines on the machine. They change only with the config, so the prompt cache holds."""

from counsel.config.load import Config
from counsel.core.limits import MIB
from counsel.shell.sandbox import reaches_the_bus, uses_landlock


def describe(config: Config) -> str:
    granted, dirs = config.agent.sandbox, config.dirs
    has_unit = config.paths.mode == "system"
    private = "your workspace, your home and " + ("/tmp" if has_unit else "$TMPDIR")
    lines = [
        "# Your machine",
        f"- You can write in {private}, which are private, and in {dirs.shared}, which teammates can read. "
        "Their folders are beside that one.",
    ]
    for verb, paths in (("write", granted.write), ("read", granted.read)):
        if paths:
            lines.append(f"- You can also {verb}: {', '.join(map(str, paths))}.")
    if granted.containers and has_unit:
        lines.append("- Rootless podman works.")
    if granted.journal:
        status = " and `systemctl status`" if reaches_the_bus(config) else ""
        lines.append(f"- You can read the host's `journalctl`{status}.")
    lines += _network(config)
    if granted.memory:
        lines.append(f"- You have {granted.memory // MIB} MiB of memory.")
    if granted.disk:
        lines.append(f"- Your folders may hold {granted.disk // MIB} MiB. Past that, your work is stopped.")
    lacking = ["root", "sudo", "apt install"]
    if not (granted.containers and has_unit):
        lacking.append("containers")
    if uses_landlock(config):
        lacking.append("mounts")
    if granted.enabled:
        lacking.append("the host's other data")
    lines.append(
        f"- You do not have {', '.join(lacking)}. Install tools in your home, with a venv, uv or `npm -g`. "
        f"For more, ask an owner to install it, or to grant it under `sandbox` with `counselctl edit "
        f"{config.name}`. Do not work around a limit."
    )
    return "\n".join(lines)


def _network(config: Config) -> list[str]:
    network, lines = config.agent.network, []
    if network.is_isolated:
        reach = "the internet, but no private address" if network.mode == "public" else "only allowed hosts"
        lines.append(
            f"- You reach {reach}, through $HTTPS_PROXY; ssh uses it too. There is no DNS, and localhost is "
            "your own. The owners are asked about a host that is refused."
        )
    if network.credentials:
        hosts = ", ".join(f"{credential.host} (${credential.variable})" for credential in network.credentials)
        lines.append(f"- These placeholders work as tokens over HTTPS, and git sends them itself: {hosts}.")
    return lines
