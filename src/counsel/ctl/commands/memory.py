import sys
from pathlib import Path

import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.output import say, say_json

_SHARED = "SHARED_MEMORY.md"


@click.group()
def command() -> None:
    """Read and correct what the team remembers.

    It works whether or not an agent is running.
    """


@command.command()
@click.argument("words", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(1, 1000), default=10, help="The most hits to show.")
@click.option("--json", "as_json", is_flag=True, help="Print the hits as a list.")
def search(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search all of memory, as `recall` does. Past conversations are left out."""
    from counsel.ctl.team_memory import operate

    hits = operate("search", query=" ".join(words), limit=limit)
    if as_json:
        say_json(hits)
        return
    for hit in hits:
        say(f"{hit['id']}  {hit['date']}  {hit['author']}  {hit['file']}  {hit['headings']}".rstrip())
        say("    " + hit["text"].replace("\n", "\n    "))
    if not hits:
        say("Nothing found.")


@command.command()
@click.argument("what", default=_SHARED)
@click.option("--files", is_flag=True, help="List the files instead.")
def show(what: str, files: bool) -> None:
    """Print shared memory, or WHAT.

    WHAT is a file, an entry's id, a change's id, or an agent, for its reflections, notes and tasks.
    """
    from counsel.ctl.team_memory import operate

    if files:
        text = "\n".join(operate("files"))
    elif what.lower() in Paths.find().agent_names():
        text = operate("show_agent", agent=what.lower())
    else:
        text = operate("show", what=what)
    say(text.rstrip() or "Nothing is remembered there yet.")


@command.command()
@click.argument("author", required=False)
@click.option("-n", "--limit", type=click.IntRange(1, 100_000), default=20, help="The most changes to show.")
@click.option("--json", "as_json", is_flag=True, help="Print the changes as a list.")
def log(author: str | None, limit: int, as_json: bool) -> None:
    """List the latest changes, with who made each and the message behind it."""
    from counsel.ctl.team_memory import operate

    changes = operate("log", limit=limit, author=author)
    if as_json:
        say_json(changes)
        return
    for change in changes:
        say("  ".join(change[key] for key in ("id", "date", "author", "summary", "link")).rstrip())
    if not changes:
        say("No changes.")


@command.command()
@click.argument("file", default=_SHARED)
def edit(file: str) -> None:
    """Edit shared memory, or FILE, in your editor.

    What agents write meanwhile is kept.
    """
    import shutil
    import tempfile

    from counsel.config.files import read_text
    from counsel.ctl.team_memory import operate, person, team_redactor

    original = operate("read", file=file)
    draft = Path(tempfile.mkdtemp(prefix="counsel-memory-"), Path(file).name)
    draft.write_text(original, "utf-8")
    try:
        click.edit(filename=str(draft))
        edited = team_redactor().mask(read_text(draft))
        if is_changed := edited != original.strip():
            operate("save", person=person(), file=file, original=original, edited=f"{edited}\n")
    except (CounselError, click.ClickException) as error:
        raise CounselError(f"{error}\nMemory is unchanged. Your text is in {draft}") from None
    shutil.rmtree(draft.parent)
    say(f"Saved {file}." if is_changed else "Nothing changed.")


@command.command()
@click.argument("agent", required=False)
def index(agent: str | None) -> None:
    """Bring the search index of every agent, or of AGENT, up to date, and return when it is.

    Running agents do this by themselves, in the background.
    """
    from rich.progress import Progress

    from counsel.ctl.agents import chosen
    from counsel.ctl.output import console
    from counsel.ctl.team_memory import model_of, operate_as
    from counsel.models import catalogue

    for name in chosen(agent):
        with Progress(console=console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
            task, total = bar.add_task(f"Indexing for {name}", total=None), 0
            while left := operate_as([name], "index"):
                total = max(total, left)
                bar.update(task, total=total, completed=total - left)
        if lack := catalogue.find(model_of(name) or "recall", "recall").lack(Paths.find()):
            say(f"{name}: up to date, for search by words only, since {lack[0]}. Run: {lack[1]}")
        else:
            say(f"{name}: up to date, for search by words and by meaning.")


@command.command()
@click.argument("words", metavar="[RULE|ID]", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print the pinned entries as a list.")
def pin(words: tuple[str, ...], as_json: bool) -> None:
    """Put a rule, or the entry with this ID, into every session of every agent.

    With no argument, list what is pinned.
    """
    from counsel.ctl.team_memory import operate, person, team_redactor

    done = operate("pin", person=person(), what=team_redactor().mask(" ".join(words))) if words else ""
    if as_json:
        say_json(operate("pinned"))
        return
    lines = [done] if done else [f"{entry['id']}  {entry['text']}" for entry in operate("pinned")]
    say("\n".join(lines) or "Nothing is pinned.")


@command.command()
@click.argument("what", metavar="ID")
def unpin(what: str) -> None:
    """Make a pinned entry an ordinary one."""
    from counsel.ctl.team_memory import operate, person

    say(operate("unpin", person=person(), what=what))


@command.command()
def sync() -> None:
    """Exchange changes with `memory.remote` now, through an agent that runs."""
    from counsel.ctl.team_memory import sync_now

    say(sync_now())


@command.command()
@click.argument("what", metavar="[ID]", required=False)
def undo(what: str | None) -> None:
    """Take back the latest change, or the one with this ID.

    Later changes stay. An entry's id, as `search` shows it, removes that entry. An undo can be undone.
    """
    from counsel.ctl.team_memory import operate, person

    say(operate("undo", person=person(), what=what))
