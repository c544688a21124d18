import json

from counsel.testing import Gate, use
from tests.privacy.company import Company


def test_an_owner_gets_the_text_of_only_those_private_chats_that_they_can_see(team, discord):
    co = Company.found(team, permissions={"ask": ["Bash(touch *)"]}, approval_wait="0")
    for chat, word in ((co.anns_dm, "quince"), (co.hr, "medlar")):
        reminder = use("schedule_create", prompt=word, key=word, after="1d")
        co.run(chat, co.ann, reminder, use("Bash", command=f"touch {word}"), text=word)
    co.alpha.model.will(gate := Gate())
    discord.say(co.anns_dm, "quince again", by=co.ann)
    gate.wait()

    def view(user_id, page, **options):
        return co.alpha.control("dashboard_view", page=page, options=options, user_id=user_id)

    def words_shown_to(user_id):
        pages = [view(user_id, page) for page in ("overview", "needs", "tasks", "automation")]
        pages += [view(user_id, "turn", turn_id=number, after=0) for number in (1, 2, 3)]
        pages.append(view(user_id, "agent", before=None, query=""))
        return [word for word in ("quince", "medlar") if word in json.dumps(pages)]

    assert (words_shown_to(discord.owner), words_shown_to("")) == (["medlar"], [])
    hidden = view(discord.owner, "turn", turn_id=1, after=0)["turn"]
    assert hidden["cost_usd"] > 0 and hidden["ended_at"] and hidden["chat"] == "a private chat"
    hits = [
        view(discord.owner, "agent", before=None, query=q)["history"]["turns"] for q in ("quince", "medlar")
    ]
    assert list(map(len, hits)) == [0, 1]
