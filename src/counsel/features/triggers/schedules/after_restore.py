"""A job that fell due after a backup may have run on the old host, so after a restore the owners decide."""

from counsel.chat.interaction import Interaction
from counsel.core import clock, markup
from counsel.core.components import Button, rows
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime

BUTTON = CARD_TIMER = "restored-jobs"
_RESTORED = "restored"  # `counselctl restore` sets it
_BACK_AT = "back_from_restore_at"
_HELD = "jobs_held_after_restore"
_GATHER_SECONDS = 1.0
_MOST_NAMED = 15


class AfterRestore:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.db

    def notice_restore(self) -> bool:
        """True at the first start after one."""
        if is_restored := bool(self._db.get(_RESTORED)):
            self._db.put(_BACK_AT, clock.now())
            self._db.put(_RESTORED, None)
        return is_restored

    def may_have_run(self, due: float) -> bool:
        return bool(due <= self._db.get(_BACK_AT, 0) <= clock.now())

    def hold(self, timer: str, key: str, due: float, label: str) -> None:
        """Run sets a timer of the kind `timer` with this key, and `due` in its data."""
        self._db.put(
            _HELD, [*self._db.get(_HELD, []), {"timer": timer, "key": key, "due": due, "label": label}]
        )
        self._runtime.timers.set(CARD_TIMER, "", clock.now() + _GATHER_SECONDS)

    async def ask(self, _key: str, _data: Json) -> None:
        if not (jobs := self._db.get(_HELD)):
            return
        lines = [f"- {job['label']}, due {markup.date(job['due'])}" for job in jobs[:_MOST_NAMED]]
        lines += [f"- and {len(jobs) - _MOST_NAMED} more"] * (len(jobs) > _MOST_NAMED)
        self._runtime.delivery.tell_owners(
            "I was restored from a backup. These jobs fell due since, and may have run already:\n"
            + "\n".join(lines),
            key=f"restored:{self._db.get(_BACK_AT)}",
            components=rows(Button("Run", f"{BUTTON}:run", "primary"), Button("Skip", f"{BUTTON}:skip")),
        )

    async def clicked(self, click: Interaction) -> None:
        if not (jobs := self._db.get(_HELD)):
            raise CounselError("That has been answered already.")
        is_run = click.argument == "run"
        with self._db.transaction():
            for job in jobs if is_run else ():
                self._runtime.timers.set(job["timer"], job["key"], clock.now(), {"due": job["due"]})
            self._db.put(_HELD, None)
        verdict = "Run" if is_run else "Skipped"
        await click.update(f"{click.message_text}\n**{verdict}** by {markup.person(click.user_id)}.")
