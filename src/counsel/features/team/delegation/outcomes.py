"""What comes back of a task that this agent gave. It wakes the agent in the chat where the work began."""

from dataclasses import replace

from counsel.config.roster import teammate_ids
from counsel.core import clock
from counsel.core.envelope import note, shorten
from counsel.core.log import log
from counsel.core.routing import Action, Sender, Verdict
from counsel.core.sources import Source
from counsel.core.tasks import ENDED
from counsel.core.types import Json, Message, Wake
from counsel.core.wake_data import WakeData
from counsel.features.team.delegation import protocol
from counsel.features.team.delegation.tasks import Task, Tasks
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import HandedOver

DEADLINE_TIMER = "task-deadline"
_TEAM = "teammates_last_seen"
_ANSWER = 'Answer with reply(chat_id="{thread}", text="@{worker} …"), or ask whoever knows first.'
_ADVICE = {
    "asking": f"The task is still open, and {{worker}} waits for you. {_ANSWER}",
    "blocked": f"The task is still open, but {{worker}} cannot go on. {_ANSWER} `task_cancel` gives it up.",
    "open": f"The task is still open, and its result will wake you. If this needs an answer: {_ANSWER}",
    "held": "The task is still open, and continues when the hold ends. Tell whoever waits for it. To give "
    "it to somebody else, use `task_cancel` first.",
    "overdue": "You can use `task_extend` or `task_cancel`.",
}


class Outcomes:
    def __init__(self, runtime: Runtime, tasks: Tasks) -> None:
        self._runtime = runtime
        self._tasks = tasks

    def route(self, message: Message, verdict: Verdict) -> Verdict:
        task = self._answered_by(message)
        if task is None or task.has_ended or verdict.sender is not Sender.TEAMMATE:
            return verdict
        if (notice := protocol.notice_in(message.markup)) and notice.state == "held":
            return replace(verdict, action=Action.WAKE, rule="the task's worker is held")
        if verdict.action is Action.WAKE and not verdict.to_me:  # with `listen: all`
            return replace(verdict, action=Action.OVERHEAR, rule="goes along with the task's outcome")
        return verdict

    def take(self, message: Message, wake: Wake) -> Wake | None:
        task, content = self._answered_by(message), message.markup
        if task is None:
            return wake
        if notice := protocol.notice_in(content):
            text = f"{task.teammate} cannot work on it for now: {notice.note}"
            return self._moved(task, "held", replace(wake, text=text), notice.note)
        if self._runtime.config.agent.bot_id not in message.mentions:
            return wake
        if task.state == "cancelled":  # the worker finished before it heard of that
            return None
        remark = message.text.partition("\n")[2] if protocol.state_in_call(content) else message.text
        return self._moved(task, protocol.state_in_call(content) or "open", wake, remark)

    def tell(self, task: Task, state: str, text: str) -> None:
        """Wake the agent with news that no message of the worker's brings."""
        key = f"{state}:{task.thread_id}:{int(task.deadline)}"
        wake = Wake(key, task.thread_id, text, Source.TASK, meta={"user": "counsel"})
        with self._runtime.db.transaction():
            self._runtime.submit(self._moved(task, state, wake), f"a task is {state}")

    async def miss_deadline(self, thread_id: str, _data: Json) -> None:
        runtime = self._runtime
        if runtime.chat.is_catching_up or not runtime.chat.platform.connected.is_set():
            # The result may have come in time, while this agent was not listening.
            runtime.timers.set(DEADLINE_TIMER, thread_id, clock.now() + 2)
        elif (task := self._tasks.get(thread_id)) and task.is_open:
            text = f"{task.teammate} has missed the deadline. A late result will still wake you."
            if task.progress:
                text += f" The task was last {task.progress}."
            with runtime.db.transaction():
                self.tell(task, "overdue", text)
                runtime.delivery.notice(thread_id, "The deadline has passed.", silent=True)

    def fail_those_of_removed_workers(self, _event: object) -> None:
        runtime, config = self._runtime, self._runtime.config
        if runtime.chat.is_catching_up:  # the result may be on its way
            return
        before, names = runtime.db.get(_TEAM, {}), config.paths.agent_names()
        # A teammate whose config does not load just now still has its file.
        team = {name: bot_id for name, bot_id in before.items() if name in names} | teammate_ids(config)
        removed = set(before.values()) - set(team.values())
        with runtime.db.transaction():
            runtime.db.put(_TEAM, team or None)
            for task in self._tasks.not_ended():
                if task.direction == "to" and task.teammate_id in removed:
                    text = f"{task.teammate} is no longer on the team, so the task has failed."
                    self.tell(task, "failed", text)
                    runtime.delivery.notice(task.thread_id, text, silent=True)

    def add_what_was_said(self, wake: Wake) -> Wake:
        if said := wake.data.get("said_in_task"):
            wake = replace(wake, text="\n".join([*said, wake.text]))
        if advice := wake.data.get("task_advice"):
            wake = replace(wake, background=f"{note(advice)}\n{wake.background}".strip())
        return wake

    def handed_over(self, event: HandedOver) -> None:
        """Whoever waits may hear of a task's progress, though they are owed no answer yet."""
        event.turn.addressed |= any(entry.wake.data.get("task_is_awaited") for entry in event.entries)

    def record(self, task: Task, state: str, remark: str = "") -> None:
        if state in (*ENDED, "overdue"):
            self._tasks.set_state(task, state, remark)
            self._runtime.timers.cancel(DEADLINE_TIMER, task.thread_id)
        elif state != "open" and not task.has_ended:
            self._tasks.set_progress(task, state, remark)
        log("task", f"The task for {task.teammate} is {state}", chat_id=task.thread_id)

    def _moved(self, task: Task, state: str, wake: Wake, remark: str = "") -> Wake:
        """Records the state, and moves the wake to where the work began, with what the worker said before."""
        runtime = self._runtime
        overheard = [] if state == "held" else runtime.inbox.overheard(task.thread_id)
        said = [entry for entry in overheard if entry.wake.user_id == task.teammate_id]
        runtime.inbox.settle(said, reason="went along with the task's outcome")
        self.record(task, state, remark)
        is_last = all(other.chat_id != task.chat_id for other in self._tasks.open("to"))
        meta = {key: value for key, value in wake.meta.items() if key in ("user", "user_id", "ts", "is_bot")}
        meta |= {"mentions_me": "true", "task": shorten(task.text, 200), "task_state": state}
        meta |= {"task_chat_id": task.thread_id}
        if files := [w for w in (*(entry.wake for entry in said), wake) if w.attachments]:
            meta["attachments"] = "; ".join(f"{w.meta['attachments']} in message {w.key}" for w in files)
        data: WakeData = {**wake.data, "said_in_task": [entry.wake.text for entry in said]}
        if state in _ADVICE and not task.has_ended:
            data["task_advice"] = _ADVICE[state].format(thread=task.thread_id, worker=task.teammate)
            data["task_is_awaited"] = bool(task.addressed) and state in ("asking", "blocked", "held")
        return replace(
            wake,
            chat_id=task.chat_id,
            asker=runtime.people.current(task.asker),
            conversation=task.conversation,
            origin=audience.key if (audience := runtime.audiences.known(task.thread_id)) else "",
            message_id=None,  # it is not a message of that chat
            addressed=bool(task.addressed) and is_last and not task.has_ended,
            meta=meta,
            attachments=tuple(
                replace(file, chat_id=task.thread_id, message_id=w.key)
                for w in files
                for file in w.attachments
            ),
            data=data,
        )

    def _answered_by(self, message: Message) -> Task | None:
        task = self._tasks.get(message.chat.id) if message.is_bot else None
        return task if task and (task.direction, task.teammate_id) == ("to", message.author_id) else None
