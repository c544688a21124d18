import json
import subprocess

import pytest

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl import skill_sources
from counsel.features.team.skills import contents
from counsel.features.team.skills.library import Library, Outdated, Skill
from counsel.testing import say, until, use


def text(body, more=""):
    return f"---\nname: brew\ndescription: How to brew tea\n{more}---\n{body}\n"


def files(body):
    return {"SKILL.md": text(body).encode()}


def propose(agent, body, **arguments):
    """Returns the card."""
    before = len(agent.posts(agent.channel))
    agent.call("propose_skill", name="brew", why="I keep needing it", text=text(body), **arguments)
    return until(lambda: agent.posts(agent.channel)[before:], "the card")[0]


def used_by(agent):
    """What the real Claude Code loads when the model asks for the skill."""
    agent.model.will(use("Skill", skill="brew"), say("done"))
    agent.ask("make tea")
    return agent.model.requests[-1].new_text


@pytest.mark.integration
def test_a_skill_that_one_agent_proposes_is_used_by_another_once_an_owner_approves(team, discord):
    friend = discord.add_person("friend")
    alpha, beta = team.add("alpha", allow={"users": [friend]}), team.add("beta")
    team.start()
    script = {"bin/timer.sh": "#!/bin/sh\necho three minutes\n"}
    nameless = text("Steep it.").replace("name: brew\n", "")
    asked = {"name": "brew", "why": "Asked twice", "text": nameless, "files": script}
    alpha.model.will(use("propose_skill", scope="team", **asked), say("proposed"))
    alpha.ask("keep that")
    card = discord.wait_for("I propose a new skill")
    assert "Steep it." in card.text and "echo three minutes" in card.text
    assert card.pinged == [discord.owner]
    assert discord.click(card, "Approve", by=friend).text == "Only an owner can do that."
    assert "Steep it." not in used_by(beta)

    assert "Approved by owner" in discord.click(card, "Approve").text
    assert "Steep it." in used_by(beta)

    (copy,) = beta.dirs.session.glob("skills/*/brew")
    stored = team.paths.team / "skills/_team/brew"
    command = f"{copy}/bin/timer.sh; echo ruined > {copy}/SKILL.md; echo ruined > {stored}/2.json"
    beta.model.will(use("Bash", command=command), say("tried"))
    beta.ask("change it yourself")
    assert "three minutes" in beta.model.requests[-1].results[0]
    assert (copy / "SKILL.md").read_text() == text("Steep it.")
    assert [path.name for path in stored.iterdir()] == ["1.json"]


@pytest.mark.integration
def test_a_change_is_shown_as_a_diff_survives_a_restart_and_can_be_undone(team, discord):
    team.write("skills/brew/SKILL.md", text("Steep it."))
    alpha = team.add("alpha", skills=["brew"]).start()
    replaced, card = propose(alpha, "Burn it."), propose(alpha, "Boil it.")
    assert "-Steep it.\n+Boil it." in card.text
    assert "answered or replaced already" in discord.click(replaced, "Approve").text

    alpha.restart()
    (pending,) = json.loads(team.ctl("skills", "--json").stdout)["pending"]
    assert "+Boil it." in team.ctl("skills", "show", pending["id"]).stdout
    assert "Approved" in team.ctl("skills", "approve", pending["id"]).stdout
    until(lambda: not discord.fresh(card).buttons, "the card to be marked")
    assert "Boil it." in used_by(alpha)
    assert "Your proposal for the skill brew: ✅" in alpha.model.requests[-1].text

    assert "removed" in team.ctl("skills", "undo", "brew").stdout
    assert "Steep it." in used_by(alpha)
    assert "proposed by alpha" in team.ctl("skills", "log", "brew").stdout


def test_what_is_rejected_outdated_or_secret_is_not_installed(team, discord, alpha, tmp_path):
    library = Library(team.paths)
    long_card = propose(alpha, "Pour.\n" * 1000, scope="team")
    assert long_card.files["brew.md"].decode() == text("Pour.\n" * 1000).rstrip()
    assert "Rejected" in discord.click(long_card, "Reject").text
    assert not library.skills()

    card = propose(alpha, "Stir.", scope="team")
    (tmp_path / "brew").mkdir()
    (tmp_path / "brew/SKILL.md").write_text(text("Shake."))
    assert "as version 1" in team.ctl("skills", "install", str(tmp_path / "brew")).stdout
    assert "changed meanwhile" in discord.click(card, "Approve").text
    assert library.files(Skill("brew")) == files("Shake.")

    with pytest.raises(CounselError, match="looks like a secret"):
        propose(alpha, alpha.bot.token)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"SKILL.md": "No front matter."}, "must begin with"),
        ({"SKILL.md": ""}, "must begin with"),
        ({"SKILL.md": text("x").replace("name: brew", "name: other")}, "another `name`"),
        ({"SKILL.md": text("a\u202eb")}, r"U\+202E"),
        ({"SKILL.md": text("a\U000e0041")}, r"U\+E0041"),
        ({"SKILL.md": text("a\ud800")}, r"U\+D800"),
        ({"SKILL.md": text("x" * 60_000)}, "at most 60,000"),
        ({"../other/SKILL.md": "x"}, "cannot be a file"),
        ({"/etc/motd": "x"}, "cannot be a file"),
        ({".mcp.json": "{}"}, "cannot be a file"),
        ({"SKILL.md/x": "x"}, "both a file and a folder"),
    ],
)
def test_a_proposal_that_cannot_be_read_or_placed_is_refused(changes, problem):
    with pytest.raises(CounselError, match=problem):
        contents.proposed(files("Steep."), "brew", changes)


@pytest.mark.parametrize(
    ("main", "is_flagged"),
    [(text("Steep."), False), (text("x", "allowed-tools: Bash\n"), True), (text("Now: !`date`"), True)],
)
def test_a_skill_that_acts_without_asking_is_flagged(main, is_flagged):
    assert contents.runs_unasked({"SKILL.md": main.encode()}) is is_flagged


def test_each_undo_goes_one_version_further_back(tmp_path):
    library, skill = Library(Paths.under(tmp_path)), Skill("brew")
    for number, content in enumerate([files("one"), files("two"), {}]):
        library.install(skill, content, after=number, origin="a test", by="me")
    with pytest.raises(Outdated):
        library.install(skill, files("late"), after=1, origin="a test", by="me")
    assert [library.undo(skill, "me").files for _ in range(3)] == [files("two"), files("one"), {}]
    with pytest.raises(CounselError, match="nothing left"):
        library.undo(skill, "me")


def test_a_git_source_gives_exactly_the_pinned_commit(tmp_path):
    def git(*arguments):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.org")
        return subprocess.check_output(["git", "-C", tmp_path, *identity, *arguments], text=True).strip()

    def commit(body):
        (folder / "SKILL.md").write_text(text(body))
        git("add", "-A")
        git("commit", "-qm", body)
        return git("rev-parse", "HEAD")

    git("init", "-q")
    (folder := tmp_path / "skills/brew").mkdir(parents=True)
    first = commit("one")
    (folder / "key").symlink_to(tmp_path / ".git/config")
    second, url = commit("two"), tmp_path.as_uri()

    found = skill_sources.read(f"{url}#{first}", path="skills/brew")
    assert (found.name, found.files) == ("brew", files("one"))
    for arguments, problem in [
        ((url,), "40 characters"),
        ((url, "main"), "40 characters"),
        ((url, "0" * 40), "has no commit"),
        ((url, first), "--path: skills/brew"),
        ((url, second, "skills/brew"), "key is a link"),
        ((str(folder),), "key is a link"),
    ]:
        with pytest.raises(CounselError, match=problem):
            skill_sources.read(*arguments)


@pytest.mark.parametrize(
    ("encoding", "line_end", "margin"),
    [("utf-8-sig", "\r\n", ""), ("utf-16", "\r\n", ""), ("utf-8", "\n", "\n")],
)
def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end, margin):
    (tmp_path / "SKILL.md").write_text(margin + text("Café."), encoding, newline=line_end)
    assert skill_sources.read(str(tmp_path)).files == files("Café.")


@pytest.mark.parametrize(
    ("name", "encoding", "advice"),
    [("SKILL.md", "cp1252", "encoding UTF-8"), ("skill.md.txt", "utf-8", "Rename it to SKILL.md")],
)
def test_a_skill_that_was_saved_wrongly_is_refused_with_the_cause(tmp_path, name, encoding, advice):
    (tmp_path / name).write_text(text("Café."), encoding)
    with pytest.raises(CounselError, match=advice):
        skill_sources.read(str(tmp_path))
