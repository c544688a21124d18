import pytest

from counsel.testing import say, use


def cards(agent):
    return [post for post in agent.posts() if "Deny" in post.buttons]


@pytest.mark.parametrize(
    ("permissions", "writes", "runs", "asks"),
    [
        ({"defaultMode": "plan"}, False, False, 2),
        ({"disableBypassPermissionsMode": "disable"}, False, False, 2),
        ({"defaultMode": "acceptEdits"}, True, False, 1),
        ({"defaultMode": "dontAsk"}, False, False, 0),
        ({"defaultMode": "bypassPermissions"}, True, True, 0),
    ],
)
def test_a_pasted_mode_takes_effect(team, permissions, writes, runs, asks):
    alpha = team.add("alpha", permissions=permissions, approval_wait="0s").start()
    written, ran = alpha.dirs.workspace / "written", alpha.dirs.workspace / "ran"
    command = "perl -e 'mkdir q(ran)'"
    alpha.model.will(
        use("Write", file_path=str(written), content="x"), use("Bash", command=command), say("Tried.")
    )
    alpha.ask("Go")
    assert (written.exists(), ran.exists(), len(cards(alpha))) == (writes, runs, asks)


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"permissions": {"mode": "auto", "defaultMode": "plan"}}, "Remove one of them"),
        ({"permissions": {"additionalDirectories": ["/srv"]}}, "sandbox.read"),
        ({"failed_units": {"powers": "full", "allow": ["Bash"]}}, "powers: report"),
        ({"sandbox": {"containers": True}}, "Landlock forbids mounts"),
    ],
)
def test_a_key_that_could_have_no_effect_is_an_error(team, keys, advice):
    team.add("alpha", **keys)
    checked = team.ctl("check")
    assert checked.returncode and advice in checked.stdout + checked.stderr
