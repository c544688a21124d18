"""Gives Claude the MCP servers, skills and plugins of the config, and keeps how each server fared."""

from collections.abc import Iterator

from counsel.claude.spec import SessionSpec
from counsel.claude.stream import Began
from counsel.config.load import Config
from counsel.control.records import FeatureStatus, McpServerState
from counsel.core.envelope import shorten
from counsel.core.sessions import Session
from counsel.features.sandbox.mcp_servers import entries, plugins
from counsel.runtime.conversation import Conversation
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded, TurnEnded, TurnStep
from counsel.runtime.turn import Turn
from counsel.shell.sandbox import is_team_writable

_NOT_STARTED: McpServerState = {"status": "not started", "error": None}
_FAULTS = {"failed": "it did not start", "needs-auth": "it wants a login. Give it a token under `headers`"}


class Servers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._configured = runtime.config.agent.mcp_servers
        self._seen: dict[str, McpServerState] = {}

    def adjust(self, spec: SessionSpec, session: Session) -> None:
        config = self._runtime.config
        for name, server in config.agent.mcp_servers.items():
            if not (session.audience.is_private and is_team_writable(config, server.model_dump_json())):
                spec.mcp_servers[name] = entries.resolve(server, entries.for_the_shell(config))
        for folder in plugins.folders(config):
            spec.plugins.append(folder)
            spec.restart_on.append(plugins.fingerprint(folder))

    def status(self) -> dict[str, McpServerState]:
        """As Claude last saw them: they run only while it is awake."""
        return {name: self._seen.get(name, _NOT_STARTED) for name in self._configured}

    def reloaded(self, _: Reloaded) -> None:
        before, self._configured = self._configured, self._runtime.config.agent.mcp_servers
        self._seen = {
            name: seen for name, seen in self._seen.items() if self._configured.get(name) == before.get(name)
        }

    def stepped(self, step: TurnStep) -> None:
        if isinstance(step.event, Began):
            self.look(step.turn)

    def look(self, turn: Turn) -> None:
        conversation = self._runtime.conversations.get(turn.conversation)
        if self._configured and conversation and conversation.is_awake:
            self._runtime.jobs.background(self._ask(conversation))

    async def _ask(self, conversation: Conversation) -> None:
        for server in await conversation.mcp_status():
            if server["name"] in self._configured:
                self._record(server["name"], server["status"], server.get("error"))

    def _record(self, name: str, status: str, error: str | None) -> None:
        if status in _FAULTS:
            # Claude Code names the transport where the command belongs.
            error = (error or _FAULTS[status]).replace('"stdio"', str(self._configured[name].command))
            error = shorten(self._runtime.redactor.mask(error), 300)
        seen: McpServerState = {"status": status, "error": error if status in _FAULTS else None}
        if seen["error"] and seen != self._seen.get(name):
            self._runtime.problems.report(f"The MCP server {name} is not available: {error}")
        self._seen[name] = seen


def check(config: Config) -> Iterator[str]:
    yield from entries.problems(config)
    yield from plugins.problems(config)


def setup(runtime: Runtime) -> None:
    servers = Servers(runtime)
    runtime.plugs.session_setup.add("mcp servers", servers.adjust)
    runtime.plugs.status.add("mcp servers", lambda: FeatureStatus(mcp_servers=servers.status()))
    runtime.signals.on(Reloaded, servers.reloaded)
    runtime.signals.on(TurnStep, servers.stepped)
    runtime.signals.on(TurnEnded, lambda ended: servers.look(ended.turn))
