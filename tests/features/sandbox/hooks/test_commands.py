"""The operator's own hooks."""

import pytest

from counsel.agent.checks import checked_config
from counsel.core.errors import ConfigError
from counsel.testing import say, use


def run(command, matcher="", **more):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}


def test_commands_run_in_the_sandbox_and_a_failing_one_stops_nothing(team):
    team.write("hooks/greet", "#!/bin/sh\necho The weather is fine\n").chmod(0o755)
    alpha = team.add("alpha")
    hooks = {
        "SessionStart": [run("greet")],
        "UserPromptSubmit": [run(f"cat {alpha.dirs.database}"), run("sleep 60", timeout=0.2)],
        "PreToolUse": [run("block-force-push.py", "Bash")],
        "PostToolUse": [run("check-syntax.py", "Edit|Write")],
    }
    alpha.configure(hooks=hooks)
    alpha.start().model.will(
        use("Bash", command="touch pushed; git push -f"),
        use("Bash", command="echo git push --force-with-lease"),
        use("Write", file_path=str(alpha.dirs.workspace / "a.json"), content="{"),
        say("Done."),
    )
    assert alpha.ask("go").text == "Done."
    started, refused, allowed, written = alpha.model.requests
    assert "The weather is fine" in started.text
    assert "Force pushes are not allowed" in refused.new_text
    assert not (alpha.dirs.workspace / "pushed").exists()
    assert allowed.results == ["git push --force-with-lease"]
    assert "a.json no longer parses" in written.new_text
    assert "UserPromptSubmit hook failed with exit status 1" in alpha.log and "Permission denied" in alpha.log
    assert "UserPromptSubmit hook ran out of time" in alpha.log


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"hooks": {"PreToolUs": []}}, "Did you mean PreToolUse"),
        ({"hooks": {"Stop": [run("true", timeout=0)]}}, "timeout"),
        ({"memory": {"remote": "https://me:pw@example.com/m.git"}}, "holds a password"),
        ({"memory": {"remote": "ext::sh -c x"}}, "not a git remote"),
        ({"memory": {"remote_secret": "nope"}}, "no secret has that name"),
    ],
)
def test_a_wrong_key_is_named(team, keys, problem):
    team.add("alpha", **keys)
    with pytest.raises(ConfigError, match=problem):
        checked_config(team.paths, "alpha")


def test_wording_that_is_too_long_is_refused(team):
    team.add("alpha")
    team.write("hooks/stop-check.md", "word " * 1000)
    with pytest.raises(ConfigError, match=r"stop-check\.md: .* at most 1500"):
        checked_config(team.paths, "alpha")


def test_hooks_from_a_settings_json_load_with_a_warning_where_counsel_differs(team):
    hook = {"type": "command", "command": "touch", "args": ["ran"], "timeout": 5000}
    hooks = {"SessionStart": [{"hooks": [hook]}], "TaskCompleted": [run("true")]}
    alpha = team.add("alpha", hooks=hooks, permissions={"defaultMode": "acceptEdits"})
    checked = team.ctl("check")
    assert checked.returncode == 0 and checked.stdout.count("warning:") == 1
    alpha.start().ask("hello")
    assert (alpha.dirs.workspace / "ran").exists()
