from counsel.config.load import read_persona
from counsel.config.paths import Paths, shipped
from counsel.ctl.setup.roles import PRESETS, roles

GUIDE = shipped("docs") / "personas.md"


def test_each_specialist_has_a_method_a_voice_and_a_role_that_the_guide_shows_whole(tmp_path):
    paths = Paths.under(tmp_path)
    for name, role in roles(paths).items():
        assert role.endswith(".") and f"| `{name}` | {role} |" in GUIDE.read_text()
        for heading in ("Method", "When to push back", "When to hand off", "Voice"):
            assert name == "assistant" or f"\n## {heading}\n" in read_persona(paths, name)


def test_presets_are_made_of_shipped_personas_as_the_guide_lists_them(tmp_path):
    for preset, members in PRESETS.items():
        assert set(members) <= roles(Paths.under(tmp_path)).keys()
        assert f"| `{preset}` | {', '.join(members)} |" in GUIDE.read_text()
