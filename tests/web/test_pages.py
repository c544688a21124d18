"""Every page and action in Chromium, at both widths, against real launchers."""

import socket
from contextlib import closing

import pytest
from playwright.sync_api import expect

from counsel.features.operator.console.history import TURNS_PER_PAGE
from counsel.store.database import Database
from counsel.testing import Gate, Team, fail, reply, say, until, use
from counsel.testing.dashboard import Dashboard
from tests.web.browser import (
    DESKTOP,
    PHONE,
    assert_is_sound,
    chromium,
    go,
    press,
    shows,
    signed_in,
    tab_to,
    visit,
)

pytestmark = [pytest.mark.integration, pytest.mark.timeout(400)]

MARKUP = '<img src=x onerror="document.title=1"><b>{{ 7 * 7 }}</b>'
SECRET = "0b1f3c52-7a44-4e0e-9d55-3f6a2b8c9d10"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module", params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def viewport(request):
    return request.param


@pytest.fixture(scope="module")
def team(tmp_path_factory, viewport):
    """One for each width. Every test leaves its agents running, with nothing held."""
    with Team(tmp_path_factory.mktemp("team")) as team:
        team.discord.front.rate_window = 0.05
        alpha = team.add("alpha", permissions={"ask": ["Write"]}, budget={"daily_usd": 2})
        alpha.set_secret("deploy", SECRET)
        team.add("beta", network={"mode": "listed"})
        team.start()
        yield team
        assert not [agent.log for agent in team.agents.values() if "Traceback" in agent.log]


@pytest.fixture(scope="module")
def dashboard(team):
    with Dashboard(team) as dashboard:
        yield dashboard
    assert "Traceback" not in dashboard.log


@pytest.fixture
def alpha(team):
    return team.agents["alpha"]


@pytest.fixture
def page(browser, team, dashboard, viewport):
    with signed_in(browser, dashboard.link(team.discord.owner, "owner"), viewport) as page:
        yield page
        assert_is_sound(page)


def test_empty_pages_say_what_would_fill_them(page):
    for label, text in [
        ("Needs you", "Nothing needs you."),
        ("Tasks", "There are no tasks."),
        ("Goals", "There are no goals."),
        ("Spend", "Nothing was spent in these days."),
        ("Memory", "Nothing is remembered yet."),
        ("Automation", "There are no schedules."),
    ]:
        go(page, label)
        shows(page, text)


def test_the_team_page_follows_a_turn_and_stops_pauses_and_halts(page, team, alpha):
    row = page.locator("#agent-alpha")
    alpha.model.will(use("Bash", command=f"echo '{MARKUP}' {'long ' * 50}"), gate := Gate())
    alpha.hear("work")
    gate.wait()
    shows(row, MARKUP)
    assert_is_sound(page)
    press(row, "Stop")
    shows(row, "stopped")

    press(row, "Pause")
    shows(row, "paused")
    assert alpha.status()["paused"]
    alpha.hear("are you there?")
    shows(page.locator("#attention"), "Paused, with 1 waiting")
    press(row, "Resume")
    shows(row, "echo: are you there?")

    press(page, "Halt all")
    shows(page.locator("#agent-beta"), "halted")
    press(page, "Resume the team")
    until(lambda: not team.agents["beta"].status()["halted"])

    team.agents["beta"].kill()
    shows(page.locator("#agent-beta"), "down")
    team.agents["beta"].start()
    shows(page.locator("#agent-beta"), "asleep")


def test_an_approval_shows_its_whole_diff_and_the_card_in_discord_follows(page, discord, alpha):
    go(page, "Needs you")
    content = "".join(f"line {number}\n" for number in range(500)) + f"{MARKUP} {SECRET}"
    for label, outcome in [("Deny", "Denied"), ("Allow once", "Allowed once"), ("Always", "Always allowed")]:
        path = alpha.dirs.workspace / label
        alpha.model.will(use("Write", file_path=str(path), content=content), say("finished"))
        card = discord.wait_for("May I use", after=alpha.hear("write it").id)
        shows(page, f"+{MARKUP} [secret]")
        assert_is_sound(page)
        press(page, label)
        shows(page, "Nothing needs you.")
        alpha.wait_idle()
        assert path.exists() == (label != "Deny")
        until(lambda: f"{outcome} by <@{discord.owner}>" in discord.fresh(card).text)  # noqa: B023
        assert not discord.fresh(card).buttons


def test_questions_are_answered_by_choices_or_in_words_and_a_draft_survives_an_update(page, alpha):
    go(page, "Needs you")
    options = [{"label": label, "description": MARKUP} for label in ("Red", "Green", "Blue")]
    questions = [
        {"question": "Which colours?", "header": "Colour", "options": options, "multiSelect": True},
        {"question": "Which first?", "header": "Order", "options": options, "multiSelect": False},
    ]
    alpha.model.will(use("AskUserQuestion", questions=questions), say("thanks"))
    alpha.hear("ask me")
    first, second = (page.locator("form", has_text=asked["question"]) for asked in questions)
    second.get_by_label("Your own answer").fill("deny")
    first.get_by_label("Red").check()
    first.get_by_label("Blue").check()
    press(first, "Answer")
    shows(first, "answered: Red, Blue")
    press(second, "Answer")
    (result,) = alpha.model.wait_for("Red, Blue").results
    assert '"Which first?"="deny"' in result
    alpha.wait_idle()


def test_an_owner_writes_to_an_agent_and_searches_its_turns_by_keyboard_alone(page, alpha):
    visit(page, "/agents/alpha")
    message = page.get_by_label("Message")
    tab_to(page, message)
    page.keyboard.insert_text(f"zebra {MARKUP}")
    page.keyboard.press("Control+Enter")
    shows(page.locator(".reply"), f"echo: zebra {MARKUP}")
    expect(message).to_be_focused()
    expect(message).to_have_value("")
    assert alpha.model.wait_for("zebra").envelopes[-1]["is_owner"] == "true"
    assert not [text for text in alpha.said() if "zebra" in text]

    tab_to(page, page.get_by_label("Search turns"))
    page.keyboard.insert_text("Zebra")
    page.keyboard.press("Enter")
    page.wait_for_url("**?q=Zebra")
    expect(page.locator("article.turn")).to_have_count(1)
    page.locator("article.turn h2 a").press("Enter")
    page.wait_for_url("**/turns/*")
    shows(page.locator(".message"), "zebra")
    alpha.wait_idle()


def test_what_waits_is_dropped_and_what_failed_is_retried(page, alpha):
    page.goto("/agents/alpha")
    press(page, "Pause")
    until(lambda: alpha.status()["paused"])
    dropped, failed = alpha.hear("not this"), alpha.hear("but this")
    press(page.locator(f"#entry-{dropped.id}"), "Drop")
    until(lambda: [entry["key"] for entry in alpha.control("queue")] == [failed.id])
    with closing(Database(alpha.dirs.database)) as db:
        db.execute("UPDATE inbox SET state = 'failed' WHERE key = ?", failed.id)
    press(page, "Resume")
    press(page.locator(f"#entry-{failed.id}"), "Retry")
    shows(page, "echo: but this")
    alpha.wait_idle()
    assert "echo: not this" not in alpha.said()


def test_spend_is_charted_and_raising_a_cap_lets_held_messages_run(page, alpha):
    alpha.model.will(say("costly").using(1000, 250_000))
    alpha.ask("spend")
    alpha.hear("held by the budget")
    shows(page.locator("#attention"), "daily budget is used up")
    go(page, "Spend")
    page.get_by_role("link", name="7 days").click()
    page.wait_for_url("**?days=7")
    expect(page.locator(".chart rect:not(.day)")).to_have_count(1)
    shows(page.locator("#by-cause"), "person")
    shows(page.locator("#by-model"), "claude")
    cap = page.locator("#budgets li", has_text="alpha, daily")
    cap.get_by_label("New limit in dollars").fill("100")
    press(cap, "Raise")
    shows(page, "of $100.00")
    until(lambda: "echo: held by the budget" in alpha.said())
    alpha.wait_idle()


def test_memory_is_searched_and_a_change_is_undone_in_the_owners_name(page, alpha):
    for text in (f"Kiwis are {MARKUP}", "Mangoes are sweet"):
        alpha.call("remember", text=text, scope="shared")
    go(page, "Memory")
    press(page.locator("li", has_text="Mangoes"), "Undo")
    shows(page.locator("li", has_text="Undo: "), "dashboard:owner")
    page.get_by_label("Search memory").fill("kiwis mangoes")
    press(page, "Search")
    page.wait_for_url("**?q=*")
    expect(page.locator("#found li")).to_contain_text([f"Kiwis are {MARKUP}"])
    press(page, "Forget")
    shows(page, "Nothing matches.")


def test_a_schedule_is_run_now_and_cancelled_and_an_event_shows_its_result(page, team, alpha):
    alpha.call("schedule_create", key="digest", every="24h", prompt=f"Sum up {MARKUP}")
    (before,) = alpha.control("schedules")
    go(page, "Automation")
    press(page, "Run now")
    shows(page.locator("#schedules"), "done")
    assert alpha.model.wait_for("Sum up")
    assert alpha.control("schedules")[0]["next"] == before["next"]
    assert team.ctl("notify", "alpha", "The disk is full").returncode == 0
    shows(page.locator("#routes"), "done")
    assert_is_sound(page)
    press(page, "Cancel")
    shows(page, "There are no schedules.")
    alpha.wait_idle()


def test_a_task_is_extended_and_cancelled_on_the_board(page, team, alpha):
    go(page, "Tasks")
    team.agents["beta"].model.will(gate := Gate())
    alpha.model.will(use("delegate", to="beta", task=f"Review {MARKUP}"), say("It is with beta."))
    alpha.ask("hand it out")
    gate.wait()
    (before,) = alpha.control("tasks")
    card = page.get_by_role("region", name="Open").locator(".task")
    expect(card.get_by_role("link", name="Thread")).to_have_attribute("href", before["link"])
    card.get_by_label("Time to add").select_option("7d")
    press(card, "Extend")
    until(lambda: alpha.control("tasks")[0]["deadline"] > before["deadline"] + 86400)
    press(card, "Cancel")
    shows(page.get_by_role("region", name="Ended"), "cancelled")
    for agent in team.agents.values():
        agent.wait_idle()


@pytest.mark.parametrize("label, answer", [("Deny", "deny"), ("Allow once", "once"), ("Always", "always")])
def test_a_refused_host_is_answered_and_the_card_in_discord_follows(page, team, discord, label, answer):
    go(page, "Needs you")
    beta = team.agents["beta"]
    with socket.create_server(("127.0.0.1", 0)) as own:
        port = own.getsockname()[1]
        address = f"127.0.0.1:{port}"
        command = f"curl -s --noproxy '' --proxy \"$HTTP_PROXY\" http://{address}/"
        beta.model.will(use("Bash", command=command), say("I was refused."))
        beta.ask("fetch it")
    press(page.locator("article", has_text=address), label)
    until(lambda: not discord.fresh(discord.wait_for(address)).buttons)
    assert [host["answer"] for host in beta.control("network")["hosts"] if host["port"] == port] == [answer]
    beta.wait_idle()


def test_a_proposed_skill_is_rejected_and_then_approved(page, alpha):
    go(page, "Needs you")
    for label, installed in (("Reject", []), ("Approve", ["brew"])):
        text = f"---\ndescription: How to brew tea\n---\n{label} it. {MARKUP}\n"
        alpha.call("propose_skill", name="brew", why="I keep needing it", text=text)
        press(page.locator("article", has_text=f"{label} it. {MARKUP}"), label)
        shows(page.locator("#toast"), "alpha, the skill brew")
        shows(page, "Nothing needs you.")
        assert [skill["name"] for skill in alpha.control("skills")["installed"]] == installed


def test_a_plan_is_rejected_and_then_approved(page, discord, alpha):
    go(page, "Needs you")
    alpha.model.will(use("EnterPlanMode"), use("ExitPlanMode"), gate := Gate(use("ExitPlanMode")))
    alpha.model.will(say("I begin."))
    alpha.hear("plan it")
    press(page, "Reject")
    gate.wait()
    shows(page, "Nothing needs you.")
    gate.open()
    press(page, "Approve")
    discord.wait_for("I begin.")
    assert "approved" in alpha.model.requests[-1].results[0]
    alpha.wait_idle()


def test_the_holds_of_an_outage_and_of_bot_turns_are_ended(page, discord, alpha):
    go(page, "Needs you")
    alpha.model.will(fail(429, "rate_limit_error", headers={"retry-after": "432000"}))
    alpha.hear("after the outage")
    press(page, "Try now")
    discord.wait_for("echo: after the outage")

    bot = discord.add_bot("other").id
    alpha.configure(max_bot_turns=1, allow={"bots": [bot]})
    alpha.reload()
    for word in ("first", "second"):
        alpha.wait_idle()
        alpha.hear(f"{alpha.mention} the {word} of a bot", by=bot)
    press(page, "Continue")
    alpha.model.wait_for("the second of a bot")
    shows(page, "Nothing needs you.")
    alpha.wait_idle()


def test_past_turns_come_in_pages(page, alpha):
    for number in range(TURNS_PER_PAGE + 1):
        alpha.ask(f"walrus {number}.")
    page.goto("/agents/alpha?q=walrus")
    expect(page.locator("article.turn")).to_have_count(TURNS_PER_PAGE)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("article.turn")).to_contain_text(["walrus 0."])
    page.get_by_role("link", name="Newest").click()
    expect(page.locator("article.turn")).to_have_count(TURNS_PER_PAGE)


def test_signing_out_or_a_revocation_ends_the_session(page, dashboard):
    press(page, "Sign out")
    shows(page, "Sign in to Counsel")
    page.goto(link := dashboard.link())
    shows(page, "Halt all")
    page.wait_for_load_state()
    with page.expect_response("/events"):
        page.reload()
    dashboard.control("revoke")
    shows(page, "Sign in to Counsel")
    page.goto(link)
    shows(page, "This link has been used")
    page.goto(dashboard.link())
    shows(page, "Halt all")


def test_an_answer_in_the_message_box_is_whole_and_its_file_can_be_downloaded(page, alpha):
    (alpha.dirs.workspace / "report.html").write_text("<script>alert(1)</script>")
    alpha.model.will(reply(f"{'word ' * 2000}the end", files=["report.html"]), say("NO_REPLY"))
    page.goto("/agents/alpha")
    page.get_by_label("Message").fill("Report")
    page.keyboard.press("Control+Enter")
    shows(page.locator(".reply"), "the end")
    with page.expect_download() as download:
        press(page, "report.html")
    assert download.value.path().read_text() == "<script>alert(1)</script>"
