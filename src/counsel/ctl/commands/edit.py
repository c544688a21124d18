import tempfile
from pathlib import Path

import click

from counsel.config.paths import Paths
from counsel.core.errors import ConfigError
from counsel.ctl.agents import agent_argument
from counsel.ctl.output import say


@click.command()
@agent_argument(required=False)
@click.option("--persona", is_flag=True, help="Edit the agent's persona. A shipped one is copied first.")
def command(name: str | None, persona: bool) -> None:
    """Edit an agent's file, or counsel.yaml, in $EDITOR.

    The result is checked before it is kept, and running agents are then reloaded or restarted.
    """
    from counsel.ctl import host
    from counsel.ctl.setup.applying import changing, rehearse, tell_teammates
    from counsel.ctl.setup.asking import Asker

    paths, asker = Paths.find(), Asker()
    host.require_root(paths)
    path, old = _persona(paths, name) if persona else _settings(paths, name)
    text, names = old, [name] if name else paths.agent_names()
    while (text := click.edit(text, extension=path.suffix, require_save=False) or "") != old:
        try:
            if not (names or persona):
                rehearse(paths, text)
            with changing(paths, names) as changes:
                changes.write(path, text)
        except ConfigError as error:
            if asker.is_interactive and asker.confirm(f"{error}\nEdit it again?"):
                continue
            with tempfile.NamedTemporaryFile(
                "w", prefix="counsel-", suffix=path.suffix, delete=False
            ) as kept:
                kept.write(text)
            raise ConfigError(*error.problems, f"Your edit is kept in {kept.name}") from None
        tell_teammates(paths, but=names)
        return
    say("Nothing to change.")


def _settings(paths: Paths, name: str | None) -> tuple[Path, str]:
    from counsel.ctl.setup.drafts import Draft

    draft = Draft.of_agent(paths, name) if name else Draft.of_team(paths)
    return draft.path, "".join(f"{line}\n" for line in draft.text.splitlines())


def _persona(paths: Paths, name: str | None) -> tuple[Path, str]:
    from counsel.config.load import load_config, personas, read_persona

    if name is None:
        raise click.UsageError("--persona needs the NAME of an agent.")
    persona = load_config(paths, name, with_secrets=False).agent.persona
    source = personas(paths)[persona.removesuffix(".md")]
    return paths.config / "personas" / source.name, read_persona(paths, persona) + "\n"
