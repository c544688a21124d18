"""The repositories that an agent of this host follows, and how this agent reaches each."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from counsel.config.keys.events import Followed
from counsel.core.hosts import Destination
from counsel.core.types import Json
from counsel.forges.client import Forge, api_of
from counsel.forges.followers import Follower, following_teammates
from counsel.proxy.upstream import Upstream
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime
from counsel.shell.environment import configured_environment


@dataclass(frozen=True)
class Repository:
    followed: Followed  # with the secret that this agent's shell uses there

    def is_at(self, destination: Destination) -> bool:
        return destination in map(_destination, (api_of(self.followed)[0], self.followed.url))

    def api_path(self, path: str) -> str | None:
        """Return what follows `repos/OWNER/NAME/`, or None for a path that is not this repository's."""
        api, name = api_of(self.followed)
        root = f"{urlsplit(api).path}/repos/{name}/".lower()
        return path[len(root) :] if f"{path}/".lower().startswith(root) else None

    def is_pushed_by(self, path: str) -> bool:
        root = urlsplit(self.followed.url).path.lower()
        return path.lower() in (f"{root}/git-receive-pack", f"{root}.git/git-receive-pack")

    def forge(self, runtime: Runtime) -> Forge:
        config = runtime.config
        token = config.secrets.get(self.followed.secret, "")
        return Forge(self.followed, token, Upstream(configured_environment(config)))


def repositories(runtime: Runtime) -> list[Repository]:
    """A teammate's count too, or an agent with only a checkout could merge. The agent's own entry wins."""
    config, found = runtime.config, {}
    own = [Follower.of(config.name, followed) for followed in config.agent.follow.values()]
    teammates = following_teammates(config, Board(runtime.config.paths).cards())
    for follower in [*sorted(teammates, key=lambda teammate: teammate.hold_merges), *own]:
        for credential in config.agent.network.credentials:
            keys: Json = {"url": follower.url, "kind": follower.kind, "hold_merges": follower.hold_merges}
            repository = Repository(Followed.model_construct(None, secret=credential.secret, **keys))
            if follower.url.startswith("https://") and repository.is_at(credential.destination):
                found[follower.url.lower()] = repository
                break
    return list(found.values())


def _destination(url: str) -> Destination:
    return Destination.parse(urlsplit(url).netloc, 443)
