"""The personas to choose from, and the teams that are made of them."""

from counsel.config.paths import Paths

PRESETS = {
    "product": ("lead", "engineer", "reviewer", "designer"),
    "research": ("lead", "researcher", "analyst", "critic"),
    "content": ("lead", "researcher", "writer", "editor"),
}


def role_in(persona: str) -> str:
    """Its first paragraph that is not a heading."""
    text = "\n".join(line.strip() for line in persona.splitlines() if not line.startswith("#"))
    return " ".join(text.strip().partition("\n\n")[0].split())[:200]


def roles(paths: Paths) -> dict[str, str]:
    from counsel.config.files import read_text
    from counsel.config.load import personas

    return {name: role_in(read_text(path)) for name, path in sorted(personas(paths).items())}
