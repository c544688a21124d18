import pytest

from counsel.config.schema import Permissions
from counsel.features.triggers.schedules import bash_rules, conditions

GUARDED = Permissions(deny=["Bash(rm *)", "Read(./.env)", "Read(~/.ssh/**)"], ask=["Bash(git push:*)"])
ASKING = Permissions(mode="ask", allow=["Bash(df *)", "Bash(grep *)"])


@pytest.mark.parametrize(
    ("permissions", "command", "expected"),
    [
        (GUARDED, "df -h | grep 9[0-9]%", "allow"),
        (GUARDED, "confirm it", "allow"),
        (GUARDED, "rm -rf x", "deny"),
        (GUARDED, "true && /bin/rm x", "deny"),
        (GUARDED, "echo $(timeout 5 'rm' x)", "deny"),
        (GUARDED, "true\nA=1 sh -c 'rm x'", "deny"),
        (GUARDED, "grep KEY <.env", "deny"),
        (GUARDED, "cat ~/.ssh/id", "deny"),
        (GUARDED, "cd app; git push", "ask"),
        (Permissions(deny=["Bash"]), "true", "deny"),
        (ASKING, "df -h 2>/dev/null | grep -q 99", "allow"),
        (ASKING, "df -h; touch x", "ask"),
        (ASKING, "df $(touch x)", "ask"),
        (ASKING, "df > notes", "ask"),
    ],
)
def test_a_command_is_judged_by_the_rules_for_bash(permissions, command, expected):
    assert bash_rules.judge(command, permissions) == expected


@pytest.mark.parametrize(
    ("code", "stderr", "is_met", "is_broken"),
    [
        (0, "a warning", True, False),
        (1, "", False, False),
        (1, "Traceback\nKeyError", False, True),
        (2, "", False, True),
        (127, "not found", False, True),
    ],
)
def test_only_a_quiet_exit_1_means_nothing_to_do(code, stderr, is_met, is_broken):
    verdict = conditions.judge(code, "found", stderr)
    assert (verdict.is_met, bool(verdict.fault)) == (is_met, is_broken)
