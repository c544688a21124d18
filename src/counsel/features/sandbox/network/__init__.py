"""Serves the proxy to Claude's processes, applies `network`, and keeps what it allowed and refused."""

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from counsel.claude.spec import SessionSpec
from counsel.config.load import Config
from counsel.control.records import NetworkReport
from counsel.core.sessions import Session
from counsel.core.spend import Meter
from counsel.features.sandbox.network import checks
from counsel.features.sandbox.network.hosts import Hosts
from counsel.features.sandbox.network.refusals import PREFIX, Refusals
from counsel.proxy import variables
from counsel.proxy.account import Account
from counsel.proxy.outgoing import Outgoing, Refusal
from counsel.proxy.policy import Policy, Reason
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded, Slept
from counsel.shell.client import Port

if TYPE_CHECKING:
    from counsel.proxy.server import Proxy

check = checks.problems


class Network:
    def __init__(self, runtime: Runtime, hosts: Hosts, refusals: Refusals) -> None:
        self._runtime = runtime
        self._hosts = hosts
        self._refusals = refusals
        self._proxy: Proxy | None = None
        self._configured = Policy.of(runtime.config)
        self._limits = _limits_of(runtime.config)

    def adjust(self, spec: SessionSpec, session: Session) -> None:
        config = self._runtime.config
        network = config.agent.network
        spec.new_port = lambda: self._new_port(session, spec.meter)
        secrets = [config.secrets.get(credential.secret) for credential in network.credentials]
        spec.restart_on += [Account.of(config), self._limits, secrets, variables.forwarded(network)]
        if network.mode == "listed":
            spec.settings["skipWebFetchPreflight"] = True  # it asks api.anthropic.com, which is not listed

    def reloaded(self, _: Reloaded) -> None:
        """`allow` applies at once. A process cannot change its network, so it ends."""
        config = self._runtime.config
        self._configured = Policy.of(config)
        (was_mode, had_credentials), self._limits = self._limits, _limits_of(config)
        network = config.agent.network
        is_tighter = network.is_isolated and network.mode != was_mode
        if is_tighter or not had_credentials <= set(network.credentials):
            for conversation in list(self._runtime.conversations.values()):
                conversation.stop("`network` was changed", requeue=True)

    def report(self) -> NetworkReport:
        network = self._runtime.config.agent.network
        return {"mode": network.mode, "allow": list(network.allow), "hosts": self._hosts.records()}

    async def close_at_the_end(self) -> None:
        try:
            await asyncio.Future()
        finally:
            if self._proxy:
                await self._proxy.close()

    def _new_port(self, session: Session, meter: Meter | None) -> Port:
        # An agent that has not woken yet does without the HTTP server.
        from counsel.proxy.gate import Gate
        from counsel.proxy.server import Proxy

        self._proxy = self._proxy or Proxy()
        gate = Gate(self._policy, partial(self._refusals.record, session))
        config = self._runtime.config.for_audience(session.audience)
        return self._proxy.port(config, gate, meter, partial(self._check, session))

    async def _check(self, session: Session, request: Outgoing) -> Refusal | None:
        for plug in self._runtime.plugs.outgoing:
            refusal: Refusal | None = Refusal.saying("Counsel could not check this request. Try again.", 503)
            with plug as check_request:
                refusal = await check_request(session, request)
            if refusal:
                return refusal
        return None

    def _policy(self) -> Policy:
        public = {*self._configured.public_grants, *self._hosts.granted(Reason.UNLISTED)}
        return replace(
            self._configured, public_grants=public, private_grants=self._hosts.granted(Reason.PRIVATE)
        )


def _limits_of(config: Config) -> tuple[str, frozenset[object]]:
    """What a process keeps of `network` for as long as it runs."""
    return config.agent.network.mode, frozenset(config.agent.network.credentials)


def setup(runtime: Runtime) -> None:
    checks.require_isolation(runtime.config)
    runtime.db.migrate("network", Path(__file__).with_name("migrations"))
    hosts = Hosts(runtime.db)
    refusals = Refusals(runtime, hosts)
    network = Network(runtime, hosts, refusals)
    plugs = runtime.plugs
    plugs.session_setup.add("network", network.adjust)
    plugs.services.add("proxy", network.close_at_the_end)
    for event in ("PostToolUse", "PostToolUseFailure"):
        plugs.claude_hook(event).add("network", refusals.tell_model)
    plugs.control.add("network", network.report)
    plugs.control.add("network_answer", refusals.answer)
    runtime.interactions.component(PREFIX, refusals.clicked, who=Who.OWNER)
    runtime.signals.on(Reloaded, network.reloaded)
    runtime.signals.on(Slept, refusals.forget_untold)
