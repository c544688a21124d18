"""In Chromium: a click acts on what was seen, pages say what is true, and nothing typed is lost.

The tests share one team, and each leaves its agents running with nothing held.
"""

import json
import os
import re
import signal
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from counsel.core.costs import dollars
from counsel.core.errors import CounselError
from counsel.runtime.board import Board
from counsel.store.database import Database
from counsel.testing import Gate, Team, reply, say, until, use
from counsel.testing.dashboard import Dashboard
from tests.shell.checkouts import checkout
from tests.web.browser import (
    PHONE,
    assert_is_sound,
    button,
    chromium,
    go,
    press,
    shows,
    signed_in,
    tab_to,
    visit,
)

pytestmark = [pytest.mark.integration, pytest.mark.timeout(400)]

# One in which it is about noon, so that no day ends during the tests, and which is never UTC.
ZONE = f"Etc/GMT{(datetime.now(ZoneInfo('UTC')).hour - 12) or 1:+d}"
BAD_GATEWAY = {"status": 502, "content_type": "text/html", "body": "<html><h1>502 Bad Gateway</h1></html>"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with Team(tmp_path_factory.mktemp("team"), timezone=ZONE, budget={"daily_usd": 900}) as team:
        team.discord.front.rate_window = 0.05
        team.add(
            "alpha", permissions={"ask": ["Bash(touch *)"]}, approval_wait="0s", budget={"daily_usd": 50}
        )
        team.add("beta", permissions={"ask": ["Write", "Bash(touch *)"]}, budget={"daily_usd": 2})
        team.start()
        yield team
        assert not [agent.log for agent in team.agents.values() if "Traceback" in agent.log]


@pytest.fixture(scope="module")
def dashboard(team):
    with Dashboard(team) as dashboard:
        yield dashboard
    assert "Traceback" not in dashboard.log, dashboard.log


@pytest.fixture
def alpha(team):
    return team.agents["alpha"]


@pytest.fixture
def beta(team):
    return team.agents["beta"]


@pytest.fixture
def opened(browser, team, dashboard):
    """Opens a page for the owner."""

    @contextmanager
    def open_page(**options):
        with signed_in(browser, dashboard.link(team.discord.owner, "owner"), **options) as page:
            yield page
            assert_is_sound(page)

    return open_page


@pytest.fixture
def page(opened):
    with opened() as page:
        yield page


@pytest.fixture
def phone(opened):
    with opened(viewport=PHONE, has_touch=True, is_mobile=True) as page:
        yield page


@pytest.fixture
def shaky(opened):
    """A phone's page on which requests may fail."""
    with opened(viewport=PHONE, expects_failures=True) as page:
        yield page


def middle_of(target):
    target.click(trial=True)  # waits until it takes clicks
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tap_twice(page, target, shown):
    """The second tap comes in the very moment in which the page shows the first one's result."""
    place = middle_of(target)
    page.touchscreen.tap(*place)
    page.wait_for_function("shown => document.querySelector('main').innerText.includes(shown)", arg=shown)
    page.touchscreen.tap(*place)


def actions_of(page):
    """A list that gets the address of each action that the page sends from now on."""
    sent = []
    page.on(
        "request", lambda request: request.method == "POST" and sent.append(request.url.rpartition("/")[2])
    )
    return sent


def questions_of(page):
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    return asked


def ask_to_touch(agent, *names):
    agent.model.will(*(use("Bash", command=f"touch {name}") for name in names), say("I have asked."))
    agent.ask("Make the files.")


def withdraw_requests(agent):
    for request in agent.status()["approvals"]:
        agent.control("approvals_answer", request_id=request["id"], answer="withdraw")
    agent.wait_idle()


def test_an_answered_request_keeps_its_place_so_no_click_reaches_the_next(page, discord, alpha):
    ask_to_touch(alpha, "one", "two", "three")
    go(page, "Needs you")
    one, two, three = (page.locator("article", has_text=f"touch {name}") for name in ("one", "two", "three"))
    sent, first_place = actions_of(page), middle_of(button(one, "Allow once"))
    last_box = three.bounding_box()
    page.mouse.click(*first_place)
    shows(one, "Allowed by owner")
    shows(page.locator("#toast"), "alpha, Bash(touch one)")
    page.mouse.dblclick(*first_place)

    page.mouse.move(*(second_place := middle_of(button(two, "Allow once"))))
    discord.click(discord.wait_for("touch two"), "Deny")
    shows(two, "Denied by owner")
    page.mouse.click(*second_place)
    assert three.bounding_box() == last_box

    three.get_by_label("Reason").fill("Use the staging folder.")
    press(three, "Deny")
    alpha.model.wait_for("They said: Use the staging folder.")
    assert sent == ["answer", "answer"]
    alpha.wait_idle()


def test_a_button_that_slides_under_a_resting_pointer_takes_no_click(page, alpha):
    alpha.call("remember", text="Figs ripen in August.", scope="shared")
    go(page, "Memory")
    sent, place = actions_of(page), middle_of(button(page.locator("li", has_text="Figs ripen"), "Undo"))
    page.mouse.move(*place)
    alpha.call("remember", text="Pears ripen in October.", scope="shared")
    expect(button(page.locator("li", has_text="Pears ripen"), "Undo")).to_be_enabled()
    page.mouse.click(*place)
    shows(page, "The page changed under your pointer")
    assert not sent


def test_a_double_tap_is_one_action(phone, alpha):
    alpha.model.will(gate := Gate())
    alpha.hear("work")
    gate.wait()
    visit(phone, "/agents/alpha")
    sent = actions_of(phone)
    tap_twice(phone, button(phone, "Stop"), "stopped")
    tap_twice(phone, button(phone, "Pause"), "paused")
    first, second = alpha.hear("the first"), alpha.hear("the second")
    shows(phone.locator("#queue"), "the second")
    tap_twice(phone, button(phone.locator(f"#entry-{first.id}"), "Drop"), "Dropped “the first”")
    assert [entry["key"] for entry in alpha.control("queue")] == [second.id]
    press(phone, "Resume")
    shows(phone, "echo: the second")
    assert sent == ["stop", "pause", "drop", "resume"]
    alpha.wait_idle()


def test_the_focus_stays_on_its_entry_and_the_question_quotes_it_and_an_entry_is_pinned(page, alpha):
    alpha.call("remember", text="The old quince tree by the long wall needs pruning.", scope="shared")
    visit(page, "/memory?q=quince")
    asked, old = questions_of(page), page.locator("li", has_text="needs pruning")
    button(old, "Forget").focus()
    alpha.call("remember", text="Quince, quince jam.", scope="shared")
    shows(page, "quince jam")
    page.keyboard.press("Enter")
    shows(old, "Forgot: The old quince tree")
    assert asked == ["Remove “The old quince tree by the long wall needs pruning.” from memory?"]
    expect(old).to_be_focused()

    press(page.locator("li", has_text="quince jam"), "Pin")
    shows(page.locator("#toast"), "Pinned")
    go(page, "Memory")
    page.get_by_label("New rule").fill("Never deploy on Fridays.")
    press(page.locator("#new-pin"), "Pin")
    shows(page.locator("#pinned"), "Never deploy on Fridays.")
    press(page.locator("#pinned li", has_text="quince jam"), "Unpin")
    shows(page.locator("#pinned"), "Unpinned")
    pinned = alpha.control("memory", operation="pinned", arguments={})
    assert [entry["text"] for entry in pinned] == ["Never deploy on Fridays."]


def test_a_waiting_agent_says_so_and_a_write_shows_what_is_lost(phone, discord, beta):
    path = beta.dirs.workspace / "a-folder-with-a-long-name" / "and-another-one-below-it" / "settings.ini"
    path.parent.mkdir(parents=True)
    path.write_text("keep = 1\nprecious = 2\n")
    write = use("Write", file_path=str(path), content="keep = 1\nnew = 3\n")
    beta.model.will(use("Read", file_path=str(path)), write, say("As you wish."))
    beta.hear("Change it.")
    row = phone.locator("#agent-beta")
    shows(row, "waiting for you")
    assert "-precious = 2" in discord.wait_for("+new = 3").text
    shows(row, "settings.ini")
    assert not row.locator("a.clip").evaluate("text => text.scrollWidth > text.clientWidth")
    go(phone, "Needs you")
    expect(phone.locator(".removed").last).to_have_text("-precious = 2")
    withdraw_requests(beta)


def test_a_plan_is_drawn_and_a_phone_shows_whole_names_and_each_texts_direction(phone, alpha):
    def write_plan(request):
        path = re.search(r"/\S+/plans/\S+\.md", request.text)[0]
        return use("Write", file_path=path, content="## Steps\n1. Run **all** tests\n2. Ship")

    alpha.model.will(use("EnterPlanMode"), write_plan, use("ExitPlanMode"), say("I have asked."))
    alpha.ask("תכנן את זה.")
    alpha.model.will(use("ExitPlanMode"), say("שלום, עולם!"))
    go(phone, "Needs you")
    expect(phone.get_by_role("heading", name="Steps")).to_be_visible()
    expect(phone.locator(".prose strong")).to_have_text("all")
    press(phone, "Approve")
    shows(phone, "Allowed by owner")
    visit(phone, "/agents/alpha")
    expect(phone.locator(".reply p", has_text="שלום")).to_have_css("direction", "rtl")
    label = phone.locator(".label", has_text="EnterPlanMode")
    assert label.evaluate("label => label.scrollWidth <= label.clientWidth && label.clientHeight < 25")
    alpha.wait_idle()


def test_typed_words_and_ticked_options_are_all_kept(page, beta):
    options = [{"label": label, "description": ""} for label in ("Red", "Green")]
    question = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": True}
    beta.model.will(use("AskUserQuestion", questions=[question]), say("Thanks."))
    beta.hear("Ask me.")
    go(page, "Needs you")
    page.get_by_label("Green").check()
    page.get_by_label("Your own answer").fill("but darker")
    press(page, "Answer")
    beta.model.wait_for("Green, but darker")

    visit(page, "/agents/beta")
    held, message = [], page.get_by_label("Message")
    page.route("**/write", lambda route: held.append(route))
    message.fill("Sent words.")
    page.keyboard.press("Control+Enter")
    page.keyboard.type("Later words")
    until(lambda: page.title() and held)[0].continue_()
    shows(page, "Sent to beta")
    expect(message).to_have_value("Later words")
    page.reload()
    expect(message).to_have_value("Later words")
    beta.wait_idle()


def test_a_cap_is_confirmed_can_be_lowered_and_is_never_raised_in_vain(page, beta):
    beta.model.will(say("Costly.").using(1000, 250_000))
    beta.ask("Spend.")
    go(page, "Spend")
    asked = questions_of(page)

    def change(name, amount, label, said):
        cap = page.locator("#budgets li", has_text=f"{name}, daily")
        cap.get_by_label("New limit in dollars").fill(amount)
        press(cap, label)
        shows(page.locator("#toast"), said)

    change("beta", "2.10", "Raise", "would free nothing")
    change("beta", "1e308", "Raise", "at most $")
    change("beta", "4500", "Raise", "Raised beta's daily budget to $4,500.00")
    assert asked[-1] == "Change the daily budget of beta from $2.00 to $4,500.00?"
    change("beta", "45", "Change", "Lowered beta's daily budget to $45.00")
    assert beta.status()["healthy"]


def test_the_teams_cap_is_lowered_through_another_agent_than_raised_it(alpha, beta):
    (key,) = [cap["key"] for cap in alpha.control("budgets") if cap["scope"] == "team"]
    alpha.control("budget_raise", key=key, limit=95_000)
    beta.control("budget_raise", key=key, limit=950)
    assert [cap["limit"] for cap in alpha.control("budgets") if cap["key"] == key] == [950]


def test_spend_agrees_with_the_command_while_agents_are_down_or_removed(phone, team, alpha, beta):
    yesterday = (datetime.now(ZoneInfo(ZONE)) - timedelta(days=1)).date().isoformat()
    row = {"day": yesterday, "cause": "schedule", "asker": team.discord.owner, "usd": 7.25, "turns": 2}
    Board(team.paths).publish_days("removed", [row])
    Board(team.paths).publish("removed", "spend", [])
    ask_to_touch(alpha, *(f"old-{number}" for number in range(4)))
    beta.call("schedule_create", key="nightly", every="24h", prompt="Look.")
    beta.model.will(use("Bash", command="touch stranded"))
    beta.hear("Make it.")
    shows(phone.locator("#agent-beta"), "waiting for you")
    until(lambda: "touch stranded" in str(Board(team.paths).card("beta").get("approvals")), "the board")
    beta.kill()

    expect(phone.locator("#attention li").first).to_contain_text("beta is not running")
    expect(phone.locator("#attention li").first).to_be_in_viewport(ratio=1)
    shows(phone, "Cannot be answered until beta is back: Bash(touch stranded)")
    go(phone, "Automation")
    shows(phone, "No schedules can be shown.")
    shows(phone, "Not shown while down: beta")

    go(phone, "Spend")
    phone.get_by_role("link", name="7 days").click()
    phone.get_by_role("link", name=f"{yesterday}: $7.25").tap()
    for field, name in (("agent", "removed"), ("cause", "schedule"), ("person", "owner")):
        expect(phone.locator(f"#by-{field} .share")).to_have_text([f"{name}$7.25"])
    tab_to(phone, phone.get_by_role("link", name="Day after"))
    phone.keyboard.press("Enter")
    shows(phone.locator("#by-agent"), "beta")

    withdraw_requests(alpha)
    alpha.stop()
    cost = json.loads(team.ctl("cost", "--days", "30", "--json").stdout)
    go(phone, "Spend")
    expect(phone.locator(".tile dd").first).to_have_text(dollars(cost["total_usd"]))
    shares = [f"{name}{dollars(usd)}" for name, usd in cost["by_agent"].items()]
    expect(phone.locator("#by-agent .share")).to_have_text(shares)
    expect(phone.locator("#budgets li")).to_contain_text(["Team, daily", "alpha, daily", "beta, daily"])
    go(phone, "Team")
    expect(phone.locator(".tile dd").first).to_have_text(dollars(cost["today_usd"]))

    team.start()
    withdraw_requests(beta)
    visit(phone, "/agents/beta")
    expect(phone.locator("article h2", has_text="cut off")).to_contain_text(re.compile(r"\$0\.0*[1-9]"))


def test_a_bad_gateway_a_failed_sign_out_and_a_frozen_service_are_told(shaky, dashboard, alpha):
    page = shaky
    page.route(re.compile("/(pause|sign-out)$"), lambda route: route.fulfill(**BAD_GATEWAY))
    press(page.locator("#agent-alpha"), "Pause")
    expect(page.locator("#toast")).to_contain_text("The dashboard did not answer. Look whether")
    press(page, "Sign out")
    shows(page, "You are still signed in.")
    alpha.ask("Still live?")
    shows(page, "echo: Still live?")

    page.clock.install()
    with page.expect_response("/events"):
        visit(page, "/")
    notice = page.locator("#offline")
    os.kill(dashboard.pid, signal.SIGSTOP)
    try:
        until(lambda: page.clock.fast_forward(13_000) or notice.is_visible())
        navigation = page.locator("#side").bounding_box()
        assert notice.bounding_box()["y"] > navigation["y"] + navigation["height"]
    finally:
        os.kill(dashboard.pid, signal.SIGCONT)
    expect(notice).to_be_hidden()


def test_a_link_from_another_site_opens_its_page_and_signing_out_needs_no_key(shaky, dashboard):
    page, address = shaky, dashboard.url
    link = f'<a href="{address}/spend">Spend</a>'
    page.route("http://chat.example/", lambda route: route.fulfill(content_type="text/html", body=link))
    page.goto("http://chat.example/")
    page.get_by_role("link").click()
    expect(page.get_by_role("heading", name="Spend", exact=True)).to_be_visible()
    page.goto("/no/such/page")
    shows(page, "There is no such page")

    count = len(dashboard.control("sessions"))
    button(page, "Sign out").evaluate("button => { localStorage.clear(); button.click() }")
    shows(page, "Sign in to Counsel")
    assert len(dashboard.control("sessions")) == count - 1


def test_long_lists_come_in_pages(page, team, alpha):
    alpha.control("pause", by="a test")
    for number in range(33):
        alpha.control(
            "dashboard_act", action="write", user_id="", user_name="ada", fields={"text": f"n{number}"}
        )
        alpha.call("remember", text=f"Walrus number {number} lives on floe {number * 37}.", scope="shared")
    visit(page, "/agents/alpha")
    shows(page, "1–30 of 33")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#queue li")).to_contain_text(["n30", "n31", "n32"])
    alpha.control("queue_drop", key="all")
    alpha.control("unpause")
    for address in ("/memory", "/memory?q=walrus"):
        visit(page, address)
        expect(page.locator("#found li")).to_have_count(30)
        page.get_by_role("link", name="Next").click()
        shows(page, "31–")


def test_a_task_only_gets_more_time_and_has_its_result_among_many_that_ended(page, team, alpha, beta):
    with closing(Database(alpha.dirs.database)) as db:
        db.execute(
            "WITH RECURSIVE old (n) AS (SELECT 1 UNION SELECT n + 1 FROM old WHERE n < 120)"
            " INSERT INTO delegations (thread_id, direction, teammate, teammate_id, text, deadline, chat_id,"
            " conversation, addressed, state) SELECT n, 'to', 'beta', ?, 'Old', ?, ?, '', 0, 'done' FROM old",
            *(beta.id, team.now + 20 * 86400, alpha.channel),
        )
    beta.model.will(gate := Gate(use("finish_task", result="The export is sound.")), say("NO_REPLY"))
    alpha.model.will(use("delegate", to="beta", task="Review the export", deadline="3d"), say("Given."))
    alpha.ask("Hand it out.")
    gate.wait()
    before = alpha.control("tasks")[0]
    with pytest.raises(CounselError, match="would shorten"):
        alpha.control("task_extend", thread_id=before["thread_id"], deadline="2h")
    go(page, "Tasks")
    page.get_by_label("Time to add").select_option("2h")
    press(page, "Extend")
    shows(page.locator("#toast"), "“Review the export”")
    assert alpha.control("tasks")[0]["deadline"] == pytest.approx(before["deadline"] + 7200, abs=1)

    gate.open()
    ended = page.get_by_role("region", name="Ended")
    card = ended.locator(".task").first
    expect(card).to_contain_text("The export is sound.")
    expect(ended.get_by_role("link", name="Next")).to_be_visible()
    card.get_by_role("link", name="Turn").click()
    shows(page.locator(".message"), "Review the export")
    assert "<t:" not in page.locator("main").inner_text()
    for agent in (beta, alpha):
        agent.wait_idle()


def test_a_schedule_shows_its_time_in_the_teams_zone_and_links_to_its_result(page, team, alpha):
    due = datetime.fromtimestamp(team.now + 3600, ZoneInfo("UTC"))
    alpha.call("schedule_create", key="once", at=due.isoformat(timespec="minutes"), prompt="Check the disks.")
    go(page, "Automation")
    row = page.locator("#schedules tr", has_text="Check the disks.")
    expect(row.locator("td").nth(2)).to_have_text(f"onceNext: {due.astimezone(ZoneInfo(ZONE)):%H:%M}")
    alpha.model.will(say("The disks have room."))
    press(row, "Run now")
    shows(page.locator("#toast"), "the schedule once of alpha")
    shows(row, "The disks have room.")
    row.get_by_role("link", name="Turn").click()
    shows(page.locator(".message"), "Check the disks.")
    alpha.wait_idle()


def test_conversations_are_listed_and_one_of_two_running_turns_is_stopped(page, discord, alpha):
    for name in ("north", "south"):
        alpha.model.will(gate := Gate(say("Finished.")))
        discord.say(discord.add_thread(alpha.channel, name), f"{alpha.mention} go {name}")
        gate.wait()
    shows(page.locator("#agent-alpha"), "2 turns at once")
    visit(page, "/agents/alpha")
    expect(page.locator("#conversations li", has_text="working")).to_contain_text(["south", "north"])
    north = page.locator("article.turn", has_text="go north")
    press(north, "Stop this turn")
    shows(north, "stopped")
    gate.open()
    page.locator("#conversations").get_by_role("link", name="south").click()
    expect(page.locator("article.turn")).to_have_count(1)
    shows(page.locator("article.turn"), "Finished.")
    alpha.wait_idle()


def test_a_turns_diff_is_read_and_undone_and_its_words_are_found(page, alpha):
    app = checkout(alpha.dirs.workspace / "app", {"a.txt": "one\n"})
    alpha.model.will(
        use("Bash", command="cd app\nprintf 'two\\n' > a.txt"), reply("Deployment done."), say("")
    )
    alpha.ask("明日の東京の天気 kumquat")
    for query in ("kumquat deployment", "deploy kumq", "東京", "printf"):
        visit(page, f"/agents/alpha?q={query}")
        expect(page.locator("article.turn")).to_contain_text(["kumquat"])
    assert (
        not alpha.control("turns", query="京東")["turns"]
        + alpha.control("turns", query="kumq north")["turns"]
    )
    page.get_by_role("link", name="1 file").click()
    expect(page.locator("#diff .added").last).to_have_text("+two")
    press(page, "Undo")
    shows(page, "Undone by owner")
    assert (app / "a.txt").read_text() == "one\n"


def test_a_goal_shows_its_rounds_and_its_spend_and_is_cancelled(page, alpha):
    alpha.model.will(say("I tried the first thing."), gate := Gate())
    alpha.call("goal_set", key="green", prompt="Make it pass.", check="echo still red; false")
    gate.wait()
    go(page, "Goals")
    page.get_by_text("2 rounds").click()
    shows(page, "I tried the first thing.")
    shows(page.locator(".rounds pre"), "still red")
    shows(page, dollars(alpha.control("goals")[0]["spent_usd"]))
    press(page, "Cancel")
    shows(page.locator(".goal .state"), "cancelled")
    alpha.wait_idle()


def test_people_have_their_powers_their_spend_and_their_record(page, team, discord, alpha):
    intern = discord.add_person("intern")
    team.configure(people={intern: {"powers": "report", "daily_usd": 3}})
    alpha.configure(allow={"users": [intern]})
    alpha.reload()
    alpha.ask("A question.", by=intern)
    press(page.locator("#agent-alpha"), "Pause")
    press(page.locator("#agent-alpha"), "Resume")
    go(page, "People")
    spent = json.loads(team.ctl("cost", "--json").stdout)["by_person"][intern]
    row = page.locator(f"#person-{intern}")
    expect(row.locator("td")).to_contain_text(
        ["intern", "report", f"{dollars(spent)} of $3.00", dollars(spent)]
    )
    row.get_by_role("link", name="Record").click()
    shows(page.locator("#record"), "intern asked")
    visit(page, f"/record?person={discord.owner}")
    expect(page.locator("#record li")).to_contain_text(["owner resumed the agent", "owner paused the agent"])
