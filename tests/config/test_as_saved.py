"""Files as people really save them."""

import pytest

from counsel.config.load import read_persona

CLEAN = {
    "counsel.yaml": "server: 900000000000000001\nowners: [900000000000000100]\ntimezone: Europe/Berlin\n",
    "agents/alpha.yaml": """\
# For the café
bot_id: 900000000000000011
home_channel: 900000000000000002
persona: pirate
allow:
  users:
    - 900000000000000101
permissions: {mode: ask, deny: [WebFetch]}
reactions: false
idle_sleep: 90m
env:
  GREETING: Grüße
  COUNTRY: no
  LINES: |
    one
    two
model: opus
""",
    "personas/pirate.md": "# Pirate\n\nSays “arr”.\n",
    "credentials/agents/alpha/discord-token": "token-of-alpha\n",
    "credentials/team/database": "first line\nzweite Zeile ß\n",
}
TOKEN_FILE = "credentials/agents/alpha/discord-token"


def reading(folder):
    config = folder.load()
    return config.team, config.agent, config.secrets, read_persona(folder.paths, config.agent.persona)


@pytest.fixture
def clean(folder):
    for name, text in CLEAN.items():
        folder.write(name, text)
    return reading(folder)


def test_values_stay_text_until_the_schema_reads_them(clean):
    _, agent, secrets, persona = clean
    assert agent.env == {"GREETING": "Grüße", "COUNTRY": "no", "LINES": "one\ntwo\n"}
    assert (agent.bot_id, agent.idle_sleep, agent.reactions) == ("900000000000000011", 5400, False)
    assert secrets == {"discord-token": "token-of-alpha", "database": "first line\nzweite Zeile ß"}
    assert persona == "# Pirate\n\nSays “arr”."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_line_ends_and_unicode_encodings_change_nothing(folder, clean, encoding):
    for line_end, last in [("\r\n", "\r\n"), ("\r", ""), ("\n", "\n  \n\n")]:
        for name, text in CLEAN.items():
            folder.write(name, (text.rstrip().replace("\n", line_end) + last).encode(encoding))
        assert reading(folder) == clean


@pytest.mark.parametrize(
    ("plain", "typed"),
    [
        ("900000000000000011", '"900000000000000011"'),
        ("900000000000000011", "<@900000000000000011>"),
        ("900000000000000002", "<#900000000000000002>"),
        ("900000000000000002", "https://ptb.discord.com/channels/900000000000000001/900000000000000002/99"),
        ("900000000000000001", "https://discord.com/channels/900000000000000001/900000000000000002"),
        ("\n    - 900000000000000101", " https://discord.com/users/900000000000000101"),
        ("[900000000000000100]", "<@!900000000000000100>"),
        ("Europe/Berlin", "europe/berlin"),
        ("pirate", "Pirate"),
        ("mode: ask, deny: [WebFetch]", "<<: [{mode: ASK}, {mode: auto}], deny: webfetch"),
        ("false", "No"),
        ("90m", "1 hour 30 min"),
        ("# For the café", "---\nlisten:  # later"),
        ("token-of-alpha", 'DISCORD_TOKEN="token-of-alpha"'),
        ("token-of-alpha", "\u200bBot token-of-alpha\u00a0"),
    ],
)
def test_another_spelling_reads_the_same(folder, clean, plain, typed):
    assert plain in "".join(CLEAN.values())
    for name, text in CLEAN.items():
        folder.write(name, text.replace(plain, typed))
    assert reading(folder) == clean


def test_yml_capitals_and_an_editors_leftovers_change_nothing(folder, clean):
    for old, new in [("counsel.yaml", "counsel.yml"), ("agents/alpha.yaml", "agents/alpha.YAML")]:
        (folder.paths.config / old).rename(folder.paths.config / new)
    (folder.paths.config / "personas/pirate.md").rename(folder.paths.config / "personas/Pirate.MD")
    folder.write(f"{TOKEN_FILE}~", "older")
    folder.write("credentials/team/.database.swp", b"\0\xff")
    assert reading(folder) == clean


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("agents/alpha.yaml", CLEAN["agents/alpha.yaml"].encode("cp1252"), "not UTF-8 text"),
        ("personas/pirate.md", CLEAN["personas/pirate.md"].encode("cp1252"), "not UTF-8 text"),
        ("personas/pirate.md", "\n", "empty"),
        ("credentials/team/database", "", "empty"),
        (TOKEN_FILE, "token-of\nalpha", "expected the token alone"),
        ("credentials/team/anthropic-key.txt", "a-key", "is not read under this name"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(folder, clean, name, content, cause):
    folder.write(name, content)
    [problem] = folder.problems()
    assert f"{name}: {cause}" in problem


@pytest.mark.parametrize("name", [name for name in CLEAN if "database" not in name])
def test_a_suffix_that_notepad_added_is_pointed_out(folder, clean, name):
    path = folder.paths.config / name
    path.rename(f"{path}.txt")
    [problem] = folder.problems()
    assert problem.endswith(f"{name}.txt: is not read under this name. Rename it to {path.name}.")


def test_an_agent_overrides_the_defaults_key_by_key_and_replaces_lists(folder):
    defaults = "defaults:\n  model: opus\n  permissions: {mode: ask, deny: [Bash]}\n"
    folder.write("counsel.yaml", CLEAN["counsel.yaml"] + defaults)
    agent = folder.agent("permissions: {deny: [Edit]}").load().agent
    assert (agent.model, agent.permissions.mode, agent.permissions.deny) == ("opus", "ask", ("Edit",))
