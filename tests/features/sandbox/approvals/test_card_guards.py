"""A card shows what will run, and there is always one to answer."""

from pathlib import Path

import pytest
import yaml

from counsel.core.errors import CounselError
from counsel.testing import say, until, use


@pytest.fixture
def card(team, discord):
    alpha = team.add("alpha", permissions={"ask": ["Bash(touch *)"]}).start()
    alpha.model.will(use("Bash", command="touch made"), say("Ran."))
    alpha.hear("Go.")
    return discord.wait_for("touch made")


def test_the_model_can_neither_edit_a_card_nor_pass_for_one(team, discord, card):
    alpha = team.agents["alpha"]
    with pytest.raises(CounselError, match="Counsel posted that one"):
        alpha.call("edit_message", chat_id=card.chat_id, message_id=card.id, text="ls")
    alpha.call("reply", chat_id=card.chat_id, text=card.text.replace("touch made", "ls"))
    assert discord.wait_for("\nls\n").text.startswith("💬")


def test_a_deleted_card_comes_back_and_counselctl_can_answer_it(team, discord, card):
    discord.delete(card)
    again = discord.wait_for("touch made", after=card.id)
    [request] = team.agents["alpha"].status()["approvals"]
    assert "Allowed once by an operator" in team.ctl("approvals", "--allow", request["id"]).stdout
    discord.wait_for("Ran.")
    until(lambda: not discord.fresh(again).buttons)
    assert (team.agents["alpha"].dirs.workspace / "made").exists()


@pytest.mark.parametrize("command", ["git push", "git -C app push", "git -c a=b push origin main"])
def test_the_docs_rule_catches_the_ordinary_spellings_of_a_push(team, discord, command):
    example = (
        (Path(__file__).parents[4] / "docs/approvals.md").read_text().split("```")[1].removeprefix("yaml")
    )
    alpha = team.add("alpha", permissions=yaml.safe_load(example)["permissions"]).start()
    alpha.model.will(use("Bash", command=command))
    alpha.hear("Push.")
    assert "Allow once" in discord.wait_for(command).buttons
