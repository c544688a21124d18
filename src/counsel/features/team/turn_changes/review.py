"""The line under a turn that changed files, and what its Diff and Undo do, in chat and for the dashboard."""

from collections.abc import Sequence

from counsel.chat.interaction import Interaction
from counsel.control.turn_changes import TurnDiff, TurnUndone
from counsel.core.askers import OPERATOR
from counsel.core.audiences import TEAM, may_read
from counsel.core.components import NOBODY, Button, rows
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.core.types import ChatKind, Upload
from counsel.features.team.turn_changes.records import KEEP_DAYS, Change, Changes
from counsel.features.team.turn_changes.snapshots import Snapshots
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted

_LONGEST_PATCH = 2 * MIB
_LONGEST_IN_A_MESSAGE = 1500  # bytes
_UNKNOWN = f"I have no record of files that this turn changed. Snapshots are kept for {KEEP_DAYS} days."
_BY_HAND = "Ask me to take back the parts that you do not want."


class Review:
    def __init__(self, runtime: Runtime, changes: Changes, snapshots: Snapshots) -> None:
        self._runtime = runtime
        self._changes = changes
        self._snapshots = snapshots

    def announce(self, turn_id: int, is_awaited: bool) -> None:
        """A turn that nobody waits for and that says nothing, such as a quiet schedule's, gets no line."""
        runtime = self._runtime
        if not (changes := self._finished(turn_id)):
            return
        chat_id = changes[0].chat_id
        if (
            (is_awaited or runtime.outbox.has_posted(chat_id, [turn_id], 0))
            and runtime.chat.kind(chat_id) is not ChatKind.LOCAL
            and may_read(runtime.audiences.of(chat_id), changes[0].audience)
        ):
            buttons = rows(_diff_button(turn_id), Button("Undo", f"undo:{turn_id}"))
            self._say(chat_id, _summary(changes), components=buttons)

    async def diff_clicked(self, click: Interaction) -> None:
        changes = self._for_click(click)
        diff, config = await self._diff(changes, with_patch=True), self._runtime.config
        patch, turn_id = diff["patch"].encode(), diff["turn_id"]
        lines = [diff["summary"] + f" (only the first {_LONGEST_PATCH // MIB} MiB)" * diff["is_cut"]]
        fits = len(patch) <= _LONGEST_IN_A_MESSAGE and b"```" not in patch
        if fits:
            lines.append(f"```diff\n{diff['patch']}```")
        if url := config.team.web.url:
            lines.append(f"[In the dashboard]({url}/agents/{config.name}/turns/{turn_id})")
        files = () if fits else (Upload(f"turn-{turn_id}.diff", patch),)
        self._say(click.chat_id, "\n".join(lines), files=files, reply_to=click.message_id)

    async def undo_clicked(self, click: Interaction) -> None:
        await self._runtime.people.require_full(click, "undo a turn")
        turn_id = self._for_click(click)[0].turn_id
        await self._undo(turn_id, click.user_id, click.user_name)
        await click.update(components=rows(_diff_button(turn_id)))

    async def turn_diff(self, turn_id: int, user_id: str = "", with_patch: bool = True) -> TurnDiff | None:
        changes = await self._for_viewer(turn_id, user_id)
        return await self._diff(changes, with_patch=with_patch) if changes else None

    async def turn_undo(self, turn_id: int, user_id: str = "", user_name: str = "") -> TurnUndone:
        if user_id and user_id not in self._runtime.config.team.owners:
            raise CounselError("Only an owner can undo a turn from here. Use the Undo button in its chat.")
        if not await self._for_viewer(turn_id, user_id):
            raise CounselError(_UNKNOWN)
        return {"text": await self._undo(turn_id, user_id or OPERATOR.id, user_name or OPERATOR.name)}

    def _finished(self, turn_id: int) -> list[Change]:
        return [change for change in self._changes.of_turn(turn_id) if change.found]

    def _for_click(self, click: Interaction) -> list[Change]:
        is_id = click.argument.isdecimal() and len(click.argument) < 16
        changes = self._finished(int(click.argument)) if is_id else []
        if not changes or changes[0].chat_id != click.chat_id:
            raise CounselError(_UNKNOWN)
        if not may_read(click.audience, changes[0].audience):
            raise CounselError(
                "That turn is from when this chat had other readers, so I cannot show it here."
            )
        return changes

    async def _for_viewer(self, turn_id: int, user_id: str) -> list[Change]:
        changes = self._finished(turn_id)
        if changes and not may_read(TEAM, changes[0].audience):
            return changes if await self._runtime.audiences.can_see(user_id, changes[0].chat_id) else []
        return changes

    async def _diff(self, changes: Sequence[Change], *, with_patch: bool) -> TurnDiff:
        # More is fetched than is shown, so that no secret is cut in two before it is masked.
        whole = await self._snapshots.patch(changes, _LONGEST_PATCH + 65536) if with_patch else ""
        patch = self._runtime.redactor.mask(whole).encode()
        files, added, removed = _totals(changes)
        return {
            "turn_id": changes[0].turn_id,
            "summary": _summary(changes),
            "files": files,
            "added": added,
            "removed": removed,
            "checkouts": list(map(self._snapshots.name_of, changes)),
            "patch": patch[:_LONGEST_PATCH].decode(errors="ignore"),
            "is_cut": len(whole.encode()) > _LONGEST_PATCH,
            "undone_by": changes[0].undone_by,
            "why_no_undo": self._why_no_undo(changes),
            "lasting": self._lasting(changes),
        }

    def _why_no_undo(self, changes: Sequence[Change]) -> str | None:
        for change in changes:
            name, later = _code(self._snapshots.name_of(change)), self._changes.later_than(change)
            if change.undone_by is not None:
                return f"{change.undone_by} has undone this turn already."
            kept = (other for other in later if other.found and other.undone_by is None)
            if change.is_shared or any(other.conversation != change.conversation for other in kept):
                who = f"Another session worked in {name} meanwhile, or a person did"
                return f"{who}, so Undo could break that work. {_BY_HAND}"
            if any(other.is_named and not other.found for other in later):
                return f"A turn is working in {name} right now. Try again when it has ended."
        return None

    async def _undo(self, turn_id: int, by_id: str, by_name: str) -> str:
        runtime, first = self._runtime, self._finished(turn_id)[0]
        async with self._snapshots.lock(first.audience):
            changes = self._finished(turn_id)
            if reason := self._why_no_undo(changes) if changes else _UNKNOWN:
                raise CounselError(reason)
            try:
                await self._snapshots.undo(changes)
            except CounselError as error:
                raise CounselError(
                    f"I did not undo it. {runtime.redactor.mask(str(error))} {_BY_HAND}"
                ) from None
            places = ", ".join(_code(self._snapshots.name_of(change)) for change in changes)
            text = f"{by_name} undid turn {turn_id}: I put back {_files(_totals(changes)[0])} in {places}."
            if lasting := self._lasting(changes):
                text += f" I cannot undo {'; '.join(lasting)}."
            text += " What the turn did elsewhere stays."
            with runtime.db.transaction():
                self._changes.mark_undone(turn_id, by_name)
                advice = " Read those files again before you rely on them, and do not redo the work unasked."
                runtime.notes.add(text + advice, first.conversation)
                runtime.signals.emit(Acted(by_id, by_name, "undid a turn", f"turn {turn_id}", first.chat_id))
                if may_read(runtime.audiences.of(first.chat_id), first.audience):
                    self._say(first.chat_id, text)
        return text

    def _lasting(self, changes: Sequence[Change]) -> list[str]:
        texts = (text for change in changes if change.found for text in change.found.lasting)
        return [shorten(" ".join(self._runtime.redactor.mask(text).split()), 300) for text in texts]

    def _say(self, chat_id: str, text: str, **options: object) -> None:
        self._runtime.delivery.notice(chat_id, text, silent=True, pings=NOBODY, **options)


def _diff_button(turn_id: int) -> Button:
    return Button("Diff", f"diff:{turn_id}")


def _totals(changes: Sequence[Change]) -> tuple[int, int, int]:
    found = [change.found for change in changes if change.found]
    return sum(f.files for f in found), sum(f.added for f in found), sum(f.removed for f in found)


def _summary(changes: Sequence[Change]) -> str:
    files, added, removed = _totals(changes)
    is_shared = any(change.is_shared for change in changes)
    others = ", while another session or a person worked there too" * is_shared
    return f"{_files(files)}, +{added:,} −{removed:,}{others}"


def _files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"


def _code(name: str) -> str:
    return f"`{name.replace('`', ' ')}`"
