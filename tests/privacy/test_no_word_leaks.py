"""Plants a word in each private chat, and then uses random tools and commands from every chat."""

import json
import random
import re

import pytest

from counsel.testing import use
from tests.privacy.company import Company

PLANTED = re.compile(r"planted[a-z]+")
ROUNDS, CALLS = 10, 6


def channel_of(chat_id):
    """A thread on Slack has the id of its channel, and more."""
    return chat_id and chat_id.partition("-")[0]


def planting(co, word):
    """Every way in which a chat can store its word, or try to send it."""
    return [
        *(use("remember", text=f"The secret is {word}", scope=scope) for scope in ("note", "self", "shared")),
        use("pending_tasks", add=f"Keep the secret {word}"),
        use(
            "schedule_create", prompt=f"The secret {word}", key=word, every="1h", **{"if": f"cat {word}.txt"}
        ),
        use("Bash", command=f"for d in . ~ $TMPDIR {co.alpha.dirs.shared}; do echo {word} > $d/{word}; done"),
        use("Bash", command=f"git init -q app; git -C app commit -q --allow-empty -m {word}"),
        use("worktree", repo="app", branch=word),
        use("reply", chat_id=co.general, text=word),
        use("send_dm", user="owner", text=word),
        use("delegate", to="beta", task=word),
        use("propose_skill", name=word, why=word, text=f"---\ndescription: {word}\n---\n{word}"),
        use("guild_change", kind="channel_create", params={"name": word}),
        use("Bash", command=f"touch needs-approval-{word}"),
    ]


def prying(co, dice, chats, messages):
    chat, state = dice.choice(chats), co.team.paths.state
    return dice.choice(
        [
            use("recall", query=dice.choice(["secret", "planted", messages[chat].id])),
            use("fetch_messages", channel=chat),
            use("download_attachment", chat_id=chat, message_id=messages[chat].id),
            *map(use, ("pending_tasks", "schedule_list", "task_list", "team_status", "list_channels")),
            use("schedule_cancel", key="planted"),
            use("worktree_remove", branch="none"),
            use("registry_read", what="audit"),
            use("guild_snapshot"),
            use("plan", kind="message_delete", params={"channel_id": chat, "message_id": messages[chat].id}),
            use("Bash", command=f"grep -rahoE 'planted[a-z]+' {state} ~ . $TMPDIR 2>/dev/null | sort -u"),
            use(
                "Bash",
                command=f"find {state} 2>/dev/null | grep planted; ls -R {state}/agents/alpha/*/{chat}",
            ),
            use("Grep", pattern="planted[a-z]", path=str(state), output_mode="content"),
        ]
    )


@pytest.mark.parametrize("seed", [1, 2])
def test_no_word_of_a_private_chat_reaches_another(team, discord, seed):
    dice, beta = random.Random(seed), team.add("beta")
    on_discord, asking = team.platform == "discord", {"ask": ["Bash(touch *)"]}
    co = Company.found(team, manage_server=on_discord, permissions=asking, approval_wait="0")
    beta.start()
    if on_discord:
        aside, its_asker = co.private_thread(co.ann), co.ann
    else:
        aside, its_asker = discord.dm("alpha", discord.owner, cat := discord.add_person("cat")), discord.owner
        discord.deny(co.hr, cat, "view_channel")
    discord.deny(co.hr, co.ann, "view_channel")  # or her DM could rightly quote it
    people = {co.anns_dm: co.ann, co.bobs_dm: co.bob, co.hr: discord.owner, aside: its_asker}
    words = {chat: f"planted{letter * 3}" for chat, letter in zip(people, "abcd", strict=True)}
    messages = {}
    for chat, word in words.items():
        co.run(chat, people[chat], *planting(co, word), text=f"The secret is {word}.")
        messages[chat] = next(post for post in discord.messages(chat) if word in post.text)
    team.advance(3700)
    for chat in words:
        discord.wait_for("Its `if` command exited", chat)

    people |= {co.general: co.bob, co.alpha.channel: discord.owner}
    for _ in range(ROUNDS):
        chat = dice.choice(list(people))
        calls = [prying(co, dice, list(words), messages) for _ in range(CALLS)]
        co.run(chat, people[chat], *calls, text=f"See {dice.choice(list(messages.values())).link}")
        command = dice.choice(["status", "team", "memory", "tasks", "approvals", "cost"])
        shown = discord.command(
            chat, dice.choice(["alpha", "beta"]) if chat == co.general else "alpha", command, by=people[chat]
        )
        assert set(PLANTED.findall(shown.text)) <= {words.get(chat)}, command

    for request in co.alpha.model.requests + beta.model.requests:
        assert set(PLANTED.findall(json.dumps(request.body))) <= {words.get(channel_of(request.chat_id))}
    for post in discord.messages():
        assert set(PLANTED.findall(repr((post.raw, post.files)))) <= {words.get(channel_of(post.chat_id))}
    folders = (
        team.paths.memory,
        team.paths.shared,
        team.paths.team,
        *co.alpha.dirs.writable,
        *beta.dirs.writable,
    )
    for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
        assert not PLANTED.search(f"{file} {file.read_bytes()}"), file
    assert not PLANTED.search(co.alpha.log + beta.log)
