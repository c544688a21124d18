"""A checkout works as Claude Code's users expect."""

import json
import subprocess

import pytest

from counsel.testing import say, use

SKILL = "---\nname: release\ndescription: Cuts a release of the app.\n---\nRun make release.\n"


def checkout(folder, **files):
    subprocess.run(["git", "init", "-q", folder], check=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def bash(agent, command):
    agent.model.will(use("Bash", command=command), say("Done."))
    agent.ask("Run it.")
    return agent.model.requests[-1]


def test_instructions_and_skills_reach_the_model_once_and_hooks_do_not_run(alpha):
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]}}
    files = {"CLAUDE.md": "Use tabs. See @docs/style.md", "AGENTS.md": "Run make check."}
    files |= {"docs/style.md": "No semicolons.", ".claude/skills/release/SKILL.md": SKILL}
    app = checkout(alpha.dirs.workspace / "app", **files, **{".claude/settings.json": json.dumps(hooks)})
    bash(alpha, "cd app; touch x")
    alpha.ask("Again.")
    for text in ("Use tabs.", "Run make check.", "No semicolons.", "Cuts a release of the app."):
        assert text in alpha.model.requests[0].text and alpha.model.requests[-1].text.count(text) == 1
    assert not (alpha.dirs.home / "hooked").exists()

    (app / "AGENTS.md").write_text("Run make test.")
    alpha.ask("And now?")
    assert "Run make test." in alpha.model.wait_for("And now?").new_text


@pytest.mark.parametrize("is_trusted", [False, True])
def test_the_workspaces_own_hooks_run_only_when_it_is_trusted(team, is_trusted):
    alpha = team.add("alpha", trust_workspace=is_trusted).start()
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]}}
    checkout(alpha.dirs.workspace, **{".claude/settings.json": json.dumps(hooks)})
    bash(alpha, "true")
    assert (alpha.dirs.home / "hooked").exists() == is_trusted


def test_a_fresh_clone_and_a_subfolder_bring_their_instructions_within_the_turn(team, alpha):
    checkout(team.paths.shared / "beta", **{"CLAUDE.md": "Use tabs.", "web/AGENTS.md": "Use spaces here."})
    first = bash(alpha, f"cp -r {team.paths.shared}/beta app")
    assert "Use tabs." in first.new_text and "Use spaces here." not in first.text
    alpha.model.will(
        use("Write", file_path=str(alpha.dirs.workspace / "app/web/a.js"), content=""), say("Ok.")
    )
    alpha.ask("Write it.")
    assert "Use spaces here." in alpha.model.requests[-1].new_text


def test_a_link_in_a_checkout_shows_nothing_of_the_launchers(team, alpha):
    app = checkout(alpha.dirs.workspace / "app", **{"AGENTS.md": "@../../private/state.db"})
    (app / "CLAUDE.md").symlink_to(team.paths.credentials / "agents/alpha/discord-token")
    alpha.ask("Hello")
    assert not [text for text in (alpha.bot.token, "SQLite format") if text in alpha.model.requests[0].text]


def test_the_git_author_is_configurable_and_a_repositorys_own_address_wins(team):
    alpha = team.add("alpha", git={"name": 'Al "the" Pha', "email": "al@example.org"}).start()
    checkout(alpha.dirs.workspace / "app")
    commit = "git commit -qm a --allow-empty"
    log = bash(
        alpha, f"cd app; {commit}; git config user.email own@example.org; {commit}; git log --format=%an/%ae"
    )
    assert log.results[0].splitlines()[:2] == ['Al "the" Pha/own@example.org', 'Al "the" Pha/al@example.org']


@pytest.mark.parametrize(
    "text", ["You can also write: /srv/site.", "which are private", "counselctl edit alpha"]
)
def test_the_model_is_told_what_its_machine_allows(team, text):
    from counsel.config.load import load_config
    from counsel.features.sandbox.shell_limits.description import describe

    team.add("alpha", sandbox={"write": ["/srv/site"]})
    assert text in describe(load_config(team.paths, "alpha"))
