"""The launcher's side of `counselctl ask` and `counselctl watch`, and the history of its turns."""

from functools import partial
from pathlib import Path

from counsel.features.operator.console.history import TurnHistory
from counsel.features.operator.console.questions import Questions
from counsel.features.operator.console.search import index_earlier_lines
from counsel.features.operator.console.transcript import Transcript
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Spent


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("console", Path(__file__).with_name("migrations"))
    history = TurnHistory(runtime)
    runtime.plugs.control.add("ask", Questions(runtime).ask)
    runtime.plugs.control.add("watch", Transcript(runtime, history).follow)
    runtime.plugs.control.add("turns", history.page)
    runtime.plugs.control.add("turn", history.one)
    runtime.plugs.control.add("last_turn", history.last)
    runtime.plugs.control.add("turn_result", history.result)
    runtime.plugs.control.add("conversations", history.conversations)
    runtime.plugs.services.add("search index", partial(index_earlier_lines, runtime.db))
    runtime.signals.on(Spent, history.keep_cost)
