"""Pinned entries are in every session, and only people change them."""

import json

import pytest

from counsel.core.errors import CounselError
from counsel.features.team.memory import archive
from counsel.features.team.memory.store import Author, Memory

ALPHA, ADA = Author("alpha"), Author("operator:ada")


@pytest.fixture
def memory(tmp_path):
    (tmp_path / "memory").mkdir()
    return Memory(tmp_path / "memory", tmp_path / "index.db", str)


def texts(memory, file):
    return [entry.text for entry in memory.entries(file)]


def test_a_pinned_entry_is_never_archived_and_no_agent_can_change_it(memory, monkeypatch):
    rule = memory.remember(ALPHA, "Never deploy on Fridays.", "shared")
    assert memory.pin(ADA, rule.id) == rule == memory.pin(ADA, rule.text)
    assert memory.remember(ALPHA, rule.text, "shared") == rule
    monkeypatch.setattr(archive, "LARGEST_FILE", 100)
    for number in range(4):
        memory.remember(ALPHA, f"Fact {number}", "shared")
    assert [hit.file for hit in memory.index.find(rule.id)] == ["PINNED.md"]
    with pytest.raises(CounselError, match="pinned"):
        memory.forget(ALPHA, rule.id, only_of="alpha")
    with pytest.raises(CounselError, match="pinned"):
        memory.correct(ALPHA, rule.id, "Deploy at will.", only_of="alpha")

    memory.unpin(ADA, rule.id)
    assert [hit.file for hit in memory.index.find(rule.id)] == ["SHARED_MEMORY.md"]
    memory.undo(ADA, memory.repository.log(1)[0].id)
    assert [hit.file for hit in memory.index.find(rule.id)] == ["PINNED.md"]


def test_pinning_leaves_a_persons_page_whole_and_refuses_what_would_not_fit(memory):
    page = "# Staging\n\n- Never drop a table.\n"
    (memory.root / "runbook.md").write_text(page)
    pinned = memory.pin(ADA, memory.recall("drop")[0].id)
    assert texts(memory, "PINNED.md") == ["Staging: Never drop a table."]
    with pytest.raises(CounselError, match="unpin another"):
        memory.pin(ADA, "word " * 700)
    with pytest.raises(CounselError, match="pending task"):
        memory.pin(ADA, memory.remember(ALPHA, "Buy milk", "task").id)
    memory.unpin(ADA, pinned.id)
    assert (memory.root / "runbook.md").read_text() == page
    assert texts(memory, "PINNED.md") == texts(memory, "SHARED_MEMORY.md") == []


def test_every_session_gets_the_pins_once_and_a_private_pin_stays_in_its_chat(team, discord):
    intern = discord.add_person("intern")
    team.configure(people={intern: {"powers": "report"}})
    alpha = team.add("alpha", hooks={"session_start": False}, allow={"users": [intern]}).start()
    dm = discord.dm("alpha", discord.owner)

    def told(chat_id, text):
        discord.say(chat_id, text)
        request = alpha.model.wait_for(text)
        alpha.wait_idle()
        return request.new_text

    assert "Pinned m" in team.ctl("memory", "pin", "Never deploy on Fridays.").stdout
    assert "private chat" in discord.command(dm, "alpha", "pin", rule="Call me Captain.").text
    first = told(alpha.channel, "one")
    assert "Fridays" in first and "Captain" not in first
    assert "Fridays" not in told(alpha.channel, "two")
    private = told(dm, "three")
    assert "Fridays" in private and "Captain" in private

    alpha.call("remember", text="Invoices are in euros.", scope="shared")
    panel = discord.command(alpha.channel, "alpha", "memory").message
    assert "Only a listed" in discord.click(panel, "Pin 1", by=discord.add_person("stranger")).text
    assert "full powers" in discord.click(panel, "Pin 1", by=intern).text
    listing = discord.click(panel, "Pin 1")
    assert "euros" in listing.text and "Captain" not in listing.text
    assert "Unpinned `Never" in discord.click(listing.message, "Unpin 1").text
    pinned = told(alpha.channel, "four").partition('section="pinned"')[2]
    assert "euros" in pinned and "Fridays" not in pinned

    [entry] = json.loads(team.ctl("memory", "pin", "--json").stdout)
    assert "stays in memory" in team.ctl("memory", "unpin", entry["id"]).stdout
    assert "Nothing is pinned any more" in told(alpha.channel, "five")
    record = team.ctl("audit", "--json").stdout
    assert record.count('"pinned an entry"') == 3 and "Captain" not in record
