"""What the team of `make soak` works with: the listener, the dashboard, a second host and web servers."""

import os
import subprocess
from contextlib import ExitStack, closing

from counsel.testing import Team
from counsel.testing.dashboard import Dashboard
from tests.features.chat.images.image_api import ImageApi
from tests.features.triggers.events.senders import Listener
from tests.proxy.servers import Site
from tests.web.visitor import Visitor


class Services:
    """`stack` ends them all."""

    def __init__(self, team: Team, stack: ExitStack) -> None:
        self.images = stack.enter_context(closing(ImageApi()))
        self.site = stack.enter_context(closing(Site("127.0.0.2")))
        self.listener = stack.enter_context(Listener(team))
        self.dashboard = stack.enter_context(Dashboard(team))
        self.visitor = Visitor(self.dashboard.link())
        self.metrics_token = self.dashboard.control("metrics_token")

        remote = team.home / "memory.git"
        subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
        self.synced_memory = {"remote": str(remote), "sync": True}
        other_host = stack.enter_context(Team(team.home / "other-host", forked=False))
        self.far_agent = other_host.add("far", memory=self.synced_memory).start()

        team.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
        for model in ("voice", "recall"):
            team.ctl("models", "fetch", model).check_returncode()
