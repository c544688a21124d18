"""Every name that people write against. Run as a program, it adds the new ones to public-names.txt."""

import inspect
from pathlib import Path

import click

import counsel
from counsel.config.schema import AgentConfig, TeamConfig
from counsel.ctl import reference

RELEASED = Path(__file__).with_name("public-names.txt")


def current():
    for kind, model in (("team", TeamConfig), ("agent", AgentConfig)):
        yield from (f"{kind} key {key}" for key, _ in reference.config_keys(model))
    for path, command in reference.commands():
        yield path
        options = (option for option in command.params if isinstance(option, click.Option))
        yield from (f"{path} {flag}" for option in options for flag in option.opts + option.secondary_opts)
    runtime = reference.runtime_with_every_tool()
    for tool in runtime.tools.all():
        yield f"tool {tool.name}"
        yield from (f"tool {tool.name} {argument}" for argument in tool.spec.schema["properties"])
    yield from (f"python counsel.{name}" for name in counsel.__all__)
    yield from (f"python counsel.Context.{name}" for name in vars(counsel.Context) if name[0] != "_")
    for function in (counsel.tool, counsel.Context.post, counsel.Context.secret):
        names = inspect.signature(function).parameters
        yield from (f"python counsel.{function.__qualname__} {name}" for name in names if name != "self")


def released():
    return set(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{name}\n" for name in sorted({*released(), *current()})))
