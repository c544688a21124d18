"""The plug points, and what docs/architecture.md says of them."""

import asyncio
from pathlib import Path

import pytest

from counsel import features
from counsel.config.load import load_config
from counsel.core.redaction import Redactor
from counsel.core.sources import Source
from counsel.core.types import Hold, Wake
from counsel.runtime.batching import next_batch
from counsel.runtime.order import ORDER, HoldKind
from counsel.runtime.points import OrderedPoint
from counsel.runtime.problems import Problems
from counsel.runtime.runtime import Runtime
from counsel.store.database import Database
from counsel.store.inbox import Inbox

ARCHITECTURE = (Path(__file__).parents[2] / "docs/architecture.md").read_text()


@pytest.fixture
def runtime(team):
    team.add("alpha")
    return Runtime(load_config(team.paths, "alpha"), Database(":memory:"))


def test_plugs_run_in_order_and_one_that_fails_is_reported_and_passed_over():
    problems = Problems(Database(":memory:"), Redactor())
    point, results = OrderedPoint("example", problems, ["early", "broken", "late"]), []
    for name, function in [("late", lambda: 2), ("broken", lambda: 1 / 0), ("early", lambda: 1)]:
        point.add(name, function)
    for plug in point:
        with plug as function:
            results.append(function())
    assert results == [1, 2] and "broken (example) failed" in problems.last["text"]
    for name in ("late", "unlisted"):
        with pytest.raises(ValueError, match=name):
            point.add(name, print)


def test_a_broken_admission_check_holds_the_wake(runtime):
    runtime.plugs.admission.add(HoldKind.RESTART, lambda _: 1 / 0)
    runtime.plugs.admission.remove(HoldKind.CATCH_UP)
    runtime.plugs.admission.remove(HoldKind.AUDIENCE)
    assert "`restart` fails" in runtime.wakes.admit(Wake("key", "1", "text")).reason


async def test_timers_whose_handlers_hang_hold_up_no_other_kind(runtime):
    hanging, has_fired, may_end = [], asyncio.Event(), asyncio.Event()

    async def hang(key, _data):
        hanging.append(key)
        await may_end.wait()

    async def fire(_key, _data):
        has_fired.set()

    runtime.timers.on("hanging", hang, needs_chat=False)
    runtime.timers.on("other", fire, needs_chat=False)
    for number in range(30):
        runtime.timers.set("hanging", str(number), 0)
    runtime.timers.set("other", "key", 1)
    async with asyncio.TaskGroup() as runtime.jobs.group:
        running = runtime.jobs.spawn(runtime.timers.run())
        await has_fired.wait()
        running.cancel()
        may_end.set()
    assert len(hanging) == 20


async def test_a_timer_whose_handler_fails_is_kept_and_reported(runtime):
    async def broken(_key, _data):
        raise KeyError("oops")

    runtime.timers.on("broken", broken, needs_chat=False)
    runtime.timers.set("broken", "key", 0)
    async with asyncio.TaskGroup() as runtime.jobs.group:
        running = runtime.jobs.spawn(runtime.timers.run())
        while not runtime.problems.last:
            await asyncio.sleep(0)
        running.cancel()
    assert runtime.timers.due_at("broken", "key") > 0


def test_choosing_a_batch_asks_about_each_lane_once_however_long_it_is():
    inbox, asked = Inbox(Database(":memory:")), []
    for number in range(3000):
        inbox.add(
            Wake(str(number), str(number % 3), "text", Source.BOT if number % 2 else Source.PERSON), "rule"
        )
    batch = next_batch(
        inbox.lanes(""), lambda wake: asked.append(wake) or Hold("paused"), lambda *_askers: True
    )
    assert (len(asked), len(batch.held), batch.entries) == (6, 6, [])


def test_every_listed_plug_exists(runtime):
    for feature in features.discover():
        feature.setup(runtime)
    assert {p.name: [plug.name for plug in p] for p in runtime.plugs.ordered()} == {
        name: list(names) for name, names in ORDER.items()
    }


def add_the_docs_feature():
    import types

    example = types.ModuleType("quiet")
    exec(ARCHITECTURE.split("```python\n")[1].split("```")[0], vars(example))
    built_in = features.discover()
    features.discover = lambda: [*built_in, example]


def test_the_docs_example_feature_works(team, discord):
    team.prepare = add_the_docs_feature
    alpha = team.add("alpha").start()
    assert "5 minutes" in discord.command(alpha.channel, "alpha", "tea", minutes=5).text
    alpha.restart()
    team.advance(301)
    discord.wait_for("Your tea is ready.")
