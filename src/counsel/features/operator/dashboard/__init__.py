"""The launcher's side of the dashboard. The `dashboard_` methods are all that its user may call."""

import asyncio
from pathlib import Path

from counsel.chat.interaction import Interaction
from counsel.control.dashboard import LINK_MINUTES, ask_dashboard
from counsel.features.operator.dashboard.actions import Actions
from counsel.features.operator.dashboard.changes import Changes
from counsel.features.operator.dashboard.counters import Counters
from counsel.features.operator.dashboard.views import Views
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("dashboard", Path(__file__).with_name("migrations"))
    changes = Changes(runtime)
    views = Views(runtime, Counters(runtime))
    control = runtime.plugs.control
    control.add("dashboard_view", views.view)
    control.add("dashboard_act", Actions(runtime, changes).act)
    control.add("dashboard_changes", changes.follow)

    async def dashboard(interaction: Interaction) -> None:
        paths = runtime.config.paths
        owner = {"user_id": interaction.user_id, "user_name": interaction.user_name}
        link = await asyncio.to_thread(ask_dashboard, paths.sockets, paths.mode, "link", **owner)
        await interaction.reply(
            f"<{link}>\nThis signs you in to the dashboard. It works once, within {LINK_MINUTES} minutes."
        )

    runtime.interactions.command("dashboard", "Get a private link to the dashboard", dashboard, who=Who.OWNER)
