import tempfile
from pathlib import Path

import click

from counsel.config.paths import Paths
from counsel.core.errors import ConfigError, CounselError
from counsel.ctl.agents import agent_argument
from counsel.ctl.output import say, warn


@click.command()
@agent_argument(required=False)
@click.option("--persona", is_flag=True, help="Edit the agent's persona. A shipped one is copied first.")
def command(name: str | None, persona: bool) -> None:
    """Edit an agent's file, or counsel.yaml, in $EDITOR.

    The result is checked before it is kept, and running agents are then reloaded or restarted.
    """
    from counsel.ctl import host

    paths = Paths.find()
    host.require_root(paths)
    path, text = _persona(paths, name) if persona else _settings(paths, name)
    with tempfile.NamedTemporaryFile(prefix=f"{path.stem}-", suffix=path.suffix, delete=False) as file:
        file.write(text.encode())
    copy = Path(file.name)
    try:
        _edit(paths, name, path, copy)
    except BaseException:
        if copy.read_bytes() in (text.encode(), _content(path)):
            copy.unlink()
        else:
            warn(f"Your edit is kept in {copy}")
        raise
    copy.unlink()


def _edit(paths: Paths, name: str | None, path: Path, copy: Path) -> None:
    from counsel.config.files import read_source
    from counsel.ctl.setup.applying import changing, rehearse, tell_teammates
    from counsel.ctl.setup.asking import Asker

    asker, names = Asker(), [name] if name else paths.agent_names()
    on_disk, unedited = _content(path), copy.read_bytes()
    while True:
        click.edit(filename=str(copy))
        if copy.read_bytes() == unedited:
            say("Nothing to change.")
            return
        if _content(path) != on_disk:
            raise CounselError(f"{path} was changed while you edited it. Edit it again.")
        try:
            text = read_source(copy)
            if not names:
                rehearse(paths, text)
            with changing(paths, names) as changes:
                changes.write(path, text)
        except ConfigError as error:
            if not (asker.is_interactive and asker.confirm(f"{error}\nEdit it again?")):
                raise
        else:
            tell_teammates(paths, but=names)
            return


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _settings(paths: Paths, name: str | None) -> tuple[Path, str]:
    from counsel.ctl.setup.drafts import Draft

    draft = Draft.of_agent(paths, name) if name else Draft.of_team(paths)
    return draft.path, draft.text


def _persona(paths: Paths, name: str | None) -> tuple[Path, str]:
    from counsel.config.files import read_source
    from counsel.config.load import personas
    from counsel.ctl.setup.drafts import Draft

    if name is None:
        raise click.UsageError("--persona needs the NAME of an agent.")
    # The persona may be what is wrong with the config, so that is not loaded.
    chosen = Draft.of_agent(paths, name).get("persona") or Draft.of_team(paths).get("defaults", "persona")
    if (source := personas(paths).get(str(chosen or "assistant").lower().removesuffix(".md"))) is None:
        raise CounselError(f"{name}'s persona does not exist. Choose another with: counselctl edit {name}")
    return paths.config / "personas" / source.name, read_source(source)
