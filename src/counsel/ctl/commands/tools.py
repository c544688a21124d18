from collections.abc import Iterator

import click

from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say, say_json, say_table


@click.command()
@agent_argument()
@click.argument("tool", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a list of the tools, each with its JSON Schema.")
def command(name: str, tool: str | None, as_json: bool) -> None:
    """List the tools that `call` can run, or describe one.

    A ? marks an argument that may be left out.
    """
    specs = [spec for spec in ask(name, "tools") if tool in (None, spec["name"])]
    if not specs:
        raise CounselError(f"{name} has no tool {tool}. List them with: counselctl tools {name}")
    if as_json:
        say_json(specs)
    elif tool:
        say("\n".join(_describe(specs[0])))
    else:
        rows = ((s["name"], ", ".join(_arguments(s)), s["description"].partition("\n")[0]) for s in specs)
        say_table(["TOOL", "ARGUMENTS", "DOES"], rows)


def _arguments(spec: Json) -> dict[str, Json]:
    required = spec["schema"].get("required", ())
    properties = spec["schema"].get("properties", {})
    return {key + ("" if key in required else "?"): schema for key, schema in properties.items()}


def _describe(spec: Json) -> Iterator[str]:
    arguments = _arguments(spec)
    yield f"{spec['name']}({', '.join(arguments)})\n\n{spec['description']}\n"
    for key, schema in arguments.items():
        kind = " | ".join(map(str, schema.get("enum", ()))) or schema.get("type", "see --json")
        default = f" (default: {schema['default']})" if "default" in schema else ""
        yield f"  {key}: {kind}{default}  {schema.get('description', '')}".rstrip()
