from pathlib import Path

import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.output import say, say_json, say_table


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print a list with one object for each model.")
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the local models, for hearing voice notes and for searching memory by meaning."""
    from counsel.models import catalogue

    if context.invoked_subcommand:
        return
    paths = Paths.find()
    found = [
        {
            "name": model.name,
            "purpose": model.purpose,
            "default": model.is_default or model.is_addition,
            "megabytes": model.megabytes,
            "state": lack[0] if (lack := model.lack(paths)) else "ready",
        }
        for model in catalogue.models()
    ]
    if as_json:
        say_json(found)
        return
    rows = [
        (row["name"], row["purpose"], "yes" if row["default"] else "", f"{row['megabytes']} MB", row["state"])
        for row in found
    ]
    say_table(["MODEL", "FOR", "DEFAULT", "DOWNLOAD", "STATE"], rows)


@command.command()
@click.argument("what", metavar="[recall|voice|MODEL]", required=False)
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Take the model's files from this folder, and download nothing.",
)
def fetch(what: str | None, source: Path | None) -> None:
    """Download a local model, at a pinned revision, to where agents find it.

    `recall` and `voice` stand for the models that the agents' configs name, and `recall` also for the
    reranker. With no argument, those of every extra that is installed are fetched.
    Running agents need no restart.
    """
    from counsel.ctl import host
    from counsel.ctl.local_models import wanted
    from counsel.models import fetching

    paths = Paths.find()
    models = wanted(paths, what)
    if source and len(models) > 1:
        models = [model for model in models if not model.is_addition]
    if source and len(models) > 1:
        names = ", ".join(model.name for model in models)
        raise CounselError(f"A folder holds one model. Name the one that this is: {names}.")
    host.require_root(paths)
    for model in models:
        if model.is_fetched(paths) and not source:
            say(f"{model.name} is already in {model.folder(paths)}.")
            continue
        say(f"Fetching {model.name} ({model.megabytes} MB) from {source or model.repository}.")
        say(f"{model.name} is ready in {fetching.fetch(model, paths, source)}.")
