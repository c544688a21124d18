"""Sets `effort`, and lets `fallback_model` take over while the model is overloaded or at its limit."""

from counsel.claude import stream as claude
from counsel.claude.spec import SessionSpec
from counsel.core import clock, markup
from counsel.core.faults import Fault, Kind
from counsel.core.log import log
from counsel.core.sessions import Session
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnStep

_STORED_AS = "resting_models"
_TRY_AGAIN_AFTER = 15 * 60  # seconds, unless the API has said when
_ONE_EPISODE = 3600  # a model that fails again this soon after its return gets no second notice
_TROUBLES = {Kind.OVERLOADED: "is overloaded", Kind.RATE_LIMIT: "has reached its limit"}


class Fallback:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._failed_model: str | None = None
        self._keeps_its_model = False

    def adjust(self, spec: SessionSpec, _session: Session) -> None:
        agent = self._runtime.config.agent
        spec.effort = agent.effort
        if agent.fallback_model and clock.now() < self._resting_until().get(spec.model or "", 0):
            spec.model = agent.fallback_model

    def on_step(self, step: TurnStep) -> None:
        """Conversations differ in their models. A fault comes as a step, right before `take_over`."""
        if isinstance(step.event, claude.Retrying | claude.Result):
            conversation = self._runtime.conversation(step.turn.session)
            if spec := conversation.spec:
                self._failed_model = spec.model
                self._keeps_its_model = bool(conversation.background.running)

    def take_over(self, fault: Fault, chat_id: str | None) -> bool:
        """True if the turn is to be tried again at once, on the other model."""
        runtime, now = self._runtime, clock.now()
        other = runtime.config.agent.fallback_model
        if fault.kind not in _TROUBLES or not other or self._keeps_its_model:
            return False
        failed = self._failed_model or ""
        resting = {
            model: until for model, until in self._resting_until().items() if now < until + _ONE_EPISODE
        }
        if failed == other:  # both fail, so after the wait the first has its turn again
            runtime.db.put(_STORED_AS, {model: min(until, now) for model, until in resting.items()})
            return False
        until = max(fault.resets_at or now + _TRY_AGAIN_AFTER, now + 60)
        runtime.db.put(_STORED_AS, resting | {failed: until})
        trouble = f"My model {_TROUBLES[fault.kind]}, so `{other}` takes over."
        log("fault", trouble)
        if failed not in resting:
            text = f"{trouble} I will try the usual one again {markup.from_now(until)}."
            runtime.delivery.notice(chat_id or runtime.config.agent.home_channel, text, silent=True)
        return True

    def _resting_until(self) -> dict[str, float]:
        """When each model that has failed is to be tried again. Claude Code's default has no name."""
        return dict(self._runtime.db.get(_STORED_AS, {}))


def setup(runtime: Runtime) -> None:
    fallback = Fallback(runtime)
    runtime.plugs.session_setup.add("fallback model", fallback.adjust)
    runtime.signals.on(TurnStep, fallback.on_step)
    runtime.outage.works_around = fallback.take_over
