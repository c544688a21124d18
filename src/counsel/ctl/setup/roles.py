"""The personas to choose from, and the teams that are made of them."""

from counsel.config.paths import Paths

PRESETS = {
    "product": ("lead", "engineer", "reviewer", "designer"),
    "research": ("lead", "researcher", "analyst", "critic"),
    "content": ("lead", "researcher", "writer", "editor"),
}


def roles(paths: Paths) -> dict[str, str]:
    from counsel.config.files import read_text
    from counsel.config.load import personas
    from counsel.config.roster import role_in

    return {name: role_in(read_text(path)) for name, path in sorted(personas(paths).items())}
