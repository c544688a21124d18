"""The process around a runtime: signals, reloads, systemd, the control socket, and a failing disk."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import AsyncIterator
from contextlib import closing, suppress

import sdnotify

from counsel import features
from counsel.agent import footprint, logs, storage
from counsel.agent.checks import checked_config, needs_restart
from counsel.chat.adapters import post_without_outbox
from counsel.chat.incoming import CaughtUp
from counsel.config.paths import Paths
from counsel.config.warnings import warnings
from counsel.control.records import Health
from counsel.control.server import ControlServer, Handler
from counsel.core.errors import ConfigError, CounselError
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.core.types import NOTICE_MARK
from counsel.runtime import signals
from counsel.runtime.runtime import Runtime
from counsel.runtime.status import status_without_runtime
from counsel.store.inbox import State

_WIND_DOWN_SECONDS = 3
_DISK_RETRY_SECONDS = 2
_ONE_DISK_OUTAGE_SECONDS = 3600  # a nearly full disk fails and recovers again and again


class Launcher:
    def __init__(self, paths: Paths, name: str, redactor: Redactor) -> None:
        self._config = checked_config(paths, name)
        self._redactor = redactor
        self._runtime: Runtime | None = None
        self._trouble = ""  # why there is no runtime
        self._quiet_until = 0.0
        self._database_in_use = asyncio.Lock()
        self._runtime_scope: asyncio.Timeout | None = None  # its expiry ends the runtime
        self._systemd = sdnotify.SystemdNotifier()
        self._shown = ""
        redactor.add(self._config.secrets.values())
        logs.set_level(self._config.agent.log_level)
        storage.claim_folders(self._config)
        for warning in warnings(self._config):
            log("config", warning, logging.WARNING)

    async def run(self) -> None:
        """Every loop is in one task group: if any dies, the process ends and the watchdog goes unfed."""
        stop, loop, paths = asyncio.Event(), asyncio.get_running_loop(), self._config.paths
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload_on_signal)
        control = ControlServer(
            paths.socket(self._config.name),
            self._method,
            system=paths.mode == "system",
            before_result=self._sync,
        )
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in (control.run(), self._feed_watchdog(), self._serve())]
            await stop.wait()
            self._systemd.notify("STOPPING=1")
            log("stop", "Stopping")
            await self._wind_down()
            for task in tasks:
                task.cancel()

    async def _wind_down(self) -> None:
        if self._runtime:
            with suppress(TimeoutError):
                async with asyncio.timeout(_WIND_DOWN_SECONDS):
                    await self._runtime.wind_down()

    async def _step_aside(self) -> AsyncIterator[bool]:
        """End the runtime, and leave the agent's files alone until the caller hangs up."""
        if self._runtime is None:
            raise CounselError(f"{self._config.name} is not ready: {self._trouble or 'starting'}. Try again.")
        try:
            await self._wind_down()
        finally:
            if self._runtime_scope and not self._runtime_scope.expired():
                self._runtime_scope.reschedule(0)
        async with self._database_in_use:
            self._trouble = "an operator is erasing a person's data"
            try:
                yield True
                await asyncio.Event().wait()
            finally:
                self._trouble = ""

    async def _serve(self) -> None:
        """Catch-up brings back what arrives while the database cannot take it."""
        path, news = self._config.dirs.database, ""
        while True:
            try:
                async with self._database_in_use:
                    await self._run_runtime(news)
                news = ""
            except Exception as error:
                if (fault := storage.storage_fault(error)) is None:
                    raise
                if storage.is_damage(fault):
                    news = (
                        f"My database was damaged ({fault}). I kept it as `{storage.set_aside(path)}` and "
                        "began a new one. Send again what is unanswered. `counselctl restore` brings back "
                        "my schedules and history from a backup."
                    )
                else:
                    news = ""
                    await self._wait_for_disk(str(fault))

    async def _run_runtime(self, news: str) -> None:
        with closing(storage.open_database(self._config.dirs.database)) as database:
            runtime = Runtime(self._config, database, self._redactor)
            for feature in features.discover():
                feature.setup(runtime)
            runtime.signals.on(signals.Ready, lambda _: self._on_ready(runtime, news))
            for kind in (CaughtUp, signals.TurnStarted, signals.TurnEnded, signals.Slept):
                runtime.signals.on(kind, lambda _: self._show_status())
            runtime.signals.on(signals.Slept, lambda _: database.execute("PRAGMA shrink_memory"))
            runtime.signals.on(signals.Slept, lambda _: footprint.give_back_memory())
            self._runtime = runtime
            try:
                with suppress(TimeoutError):  # the runtime's own errors come in a group
                    async with asyncio.timeout(None) as self._runtime_scope:
                        await runtime.run()
            finally:
                self._runtime = self._runtime_scope = None

    def _method(self, name: str) -> Handler | None:
        if self._runtime and (plug := self._runtime.plugs.control.get(name)):
            return plug.function
        own: dict[str, Handler] = {
            "status": self._status,
            "reload": self._reload,
            "step_aside": self._step_aside,
        }
        return own.get(name)

    async def _sync(self, method: str) -> None:
        if self._runtime and method != "status":  # which must answer when the disk does not
            await self._runtime.db.synced()

    def _on_ready(self, runtime: Runtime, news: str) -> None:
        if news:
            runtime.problems.report(news)
            runtime.delivery.tell_owners(news)
        self._systemd.notify("READY=1")
        self._show_status()
        log("ready", f"{self._config.name} is ready")

    async def _wait_for_disk(self, fault: str) -> None:
        config = self._config
        self._trouble = f"cannot write to the database: {fault}"
        log("fault", f"Waiting: {self._trouble}. Check `df {config.dirs.private}`.", logging.ERROR)
        self._show_status()
        while True:
            if time.monotonic() >= self._quiet_until and await self._tell_directly(
                f"I {self._trouble}. Free some disk space on the server, or close what holds the file. "
                "I will then answer what was sent meanwhile."
            ):
                self._quiet_until = float("inf")
            await asyncio.sleep(_DISK_RETRY_SECONDS)
            if await asyncio.to_thread(storage.can_write, config.dirs.database):
                self._trouble, self._quiet_until = "", time.monotonic() + _ONE_DISK_OUTAGE_SECONDS
                return

    async def _tell_directly(self, text: str) -> bool:
        """Without the outbox. False if it is worth another try."""
        notice = f"{NOTICE_MARK}{self._config.team.owner_mentions} {text}"
        return await post_without_outbox(self._config, self._redactor, notice)

    def _reload(self) -> None:
        """An invalid config changes nothing."""
        name = self._config.name
        try:
            config = checked_config(self._config.paths, name)
            if changed := needs_restart(self._config, config):
                raise ConfigError(f"Changing {', '.join(changed)} needs: systemctl restart counsel@{name}")
        except ConfigError as error:
            if self._runtime:
                self._runtime.problems.report(f"The reload failed, and the old config stays live. {error}")
                self._runtime.delivery.tell_owners(f"I kept my old config, because:\n```\n{error}\n```")
            raise
        self._config = config
        logs.set_level(config.agent.log_level)
        if self._runtime:
            self._runtime.apply(config)
        log("reload", "Reloaded the config")

    def _reload_on_signal(self) -> None:
        with suppress(ConfigError):
            self._reload()

    def _status(self) -> Health:
        return status_without_runtime(self._config.name, self._trouble)

    async def _feed_watchdog(self) -> None:
        if not os.environ.get("NOTIFY_SOCKET"):
            return
        while True:
            self._systemd.notify("WATCHDOG=1")
            self._show_status()
            await asyncio.sleep(int(os.environ.get("WATCHDOG_USEC", 60_000_000)) / 3_000_000)

    def _show_status(self) -> None:
        line = self._trouble or "starting"
        if runtime := self._runtime:
            waiting = runtime.inbox.count(State.WAITING)
            line = ": ".join(filter(None, runtime.reporter.activity())) + (
                f"; {waiting} waiting" if waiting else ""
            )
        if line != self._shown:
            self._shown = line
            self._systemd.notify(f"STATUS={' '.join(line.split())}".encode("ascii", "replace").decode())
