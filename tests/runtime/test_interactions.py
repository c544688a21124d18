"""The runtime's interaction router, with the local Discord's clicks, commands and forms."""

import asyncio
import threading
from typing import Annotated

import pytest

from counsel.config.load import load_config
from counsel.core.components import Button, rows
from counsel.core.types import Post
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Ready
from counsel.store.database import Database

FORM = {
    "custom_id": "form:1",
    "title": "Name",
    "components": [{"type": 18, "label": "Name", "component": {"type": 4, "custom_id": "name", "style": 1}}],
}


def setup(runtime):
    async def greet(interaction, whom: Annotated[str, "Whom"]):
        await interaction.reply(f"hello {whom}")

    async def late(interaction):
        await interaction.acknowledge()
        await interaction.update(f"clicked {interaction.argument}")

    async def filled(interaction):
        await interaction.reply(f"got {interaction.fields['name']}", private=False)

    runtime.interactions.command("greet", "Greet", greet, who=Who.LISTED)
    runtime.interactions.component("late", late, who=Who.OWNER)
    runtime.interactions.component("open", lambda interaction: interaction.show_modal(FORM), who=Who.ANYONE)
    runtime.interactions.component("form", filled, who=Who.ANYONE)
    buttons = rows(Button("Late", "late:7"), Button("Open", "open:"), Button("Old", "gone:"))
    post = Post(runtime.config.agent.home_channel, "panel", components=buttons)
    runtime.signals.on(Ready, lambda _: runtime.delivery.post(post))


@pytest.fixture
def panel(team):
    team.add("alpha")
    is_over = threading.Event()

    async def run():
        runtime = Runtime(load_config(team.paths, "alpha"), Database(team.home / "state.db"))
        setup(runtime)
        running = asyncio.create_task(runtime.run())
        await asyncio.to_thread(is_over.wait)
        running.cancel()

    (thread := threading.Thread(target=lambda: asyncio.run(run()))).start()
    try:
        yield team.discord.wait_for("panel")
    finally:
        is_over.set()
        thread.join()


def test_commands_clicks_and_forms_reach_their_handlers_if_the_user_may(panel, discord):
    stranger = discord.add_person("stranger")
    greeting = discord.command(panel.chat_id, "alpha", "greet", whom="you").message
    assert (greeting.text, greeting.is_private) == ("hello you", True)
    assert discord.command(discord.dm("alpha"), "alpha", "greet", whom="me").text == "hello me"
    assert "Only a listed" in discord.command(panel.chat_id, "alpha", "greet", whom="x", by=stranger).text
    assert "Only an owner" in discord.click(panel, "Late", by=stranger).text
    assert "no longer in use" in discord.click(panel, "Old").text
    assert discord.submit(discord.click(panel, "Open", by=stranger), {"name": "Ada"}).text == "got Ada"
    assert discord.click(panel, "Late").text == "clicked 7"
    assert discord.fresh(panel).buttons == {}
