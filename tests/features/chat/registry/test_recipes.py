from datetime import UTC, datetime, timedelta

from counsel.testing import until


def install(alpha, recipe):
    assert alpha.tool("registry_save", recipe=recipe)["saved"]
    assert alpha.tool("registry_run", action=f"{recipe}_setup")["outcome"] == "done"


def test_a_member_opens_a_ticket_and_closes_it(team, alpha, discord):
    for _ in range(2):
        assert team.ctl("registry", "recipe", "alpha", "tickets").stdout.endswith("Ran tickets_setup.\n")
    assert len(discord.calls("POST", "/roles")) == 1
    member, other = discord.add_person("ann"), discord.add_person("bob")
    helper = discord.add_person("cy", [alpha.roles()["Support"]["id"]])
    panel = discord.wait_for("Need help?")

    answer = discord.click(panel, "Open a ticket", by=member).text
    ticket = alpha.channels()["ticket-1"]["id"]
    assert answer == f"Your ticket is <#{ticket}>."
    assert [alpha.can_see(user, ticket) for user in (member, helper, other)] == [True, True, False]
    [greeting] = alpha.posts(ticket)
    assert greeting.pinged == [member]
    team.advance(10)
    assert discord.click(panel, "Open a ticket", by=member).text.startswith("Try again in")

    # The same button anywhere else deletes nothing.
    assert "did not finish" in discord.click(alpha.show("ticket_delete"), "Delete the ticket").text
    assert "which this flow did not make" in alpha.outcomes("components/ticket_delete", 1)[0]

    alpha.restart()
    question = discord.click(greeting, "Close", by=member).message
    discord.click(question, "Delete the ticket", by=member)
    assert alpha.outcomes("components/ticket_delete", 2)[1] == "done"
    assert set(alpha.channels()) == {"alpha", "Tickets"}


def test_a_member_takes_a_role_and_drops_it(team, alpha, discord):
    install(alpha, "role_picker")
    member, news, panel = discord.add_person("ann"), alpha.roles()["News"]["id"], alpha.posts()[0]
    assert discord.click(panel, "News", by=member).text == f"<@&{news}> added."
    assert alpha.roles_of(member) == {news}
    alpha.outcomes("components/role_news", 1)
    team.advance(5)
    assert discord.click(panel, "News", by=member).text == f"<@&{news}> removed."
    assert alpha.roles_of(member) == set()


def test_a_new_member_is_welcomed_once_the_intent_is_on_and_the_owner_is_told_until_then(alpha, discord):
    assert alpha.bot.identifies == 1
    alpha.bot.members_intent = False
    assert "Server Members intent is off" in alpha.tool("registry_save", recipe="welcome")["warning"]
    assert discord.wait_for("Server Members intent is off").pinged == [discord.owner]
    assert "Server Members" in alpha.status()["problems"][0]
    alpha.call("registry_run", action="welcome_setup")

    alpha.bot.members_intent, identifies = True, alpha.bot.identifies
    alpha.reload()
    until(lambda: alpha.bot.identifies > identifies and alpha.status()["healthy"])
    member = discord.add_person("@everyone")
    welcome = discord.wait_for("Welcome")
    assert (welcome.text, welcome.pinged) == (f"Welcome to Local server, <@{member}>!", [member])


def test_an_application_is_decided_once_and_only_by_a_reviewer(alpha, discord):
    install(alpha, "application")
    roles, panel = alpha.roles(), alpha.posts()[0]
    applicant, reviewer = discord.add_person("ann"), discord.add_person("bob", [roles["Reviewer"]["id"]])

    form = discord.click(panel, "Apply", by=applicant)
    assert discord.submit(form, {"about": "I like {{user.id}}"}).text.startswith("Thank you")
    review = discord.wait_for("Application from ann", alpha.channels()["applications"]["id"])
    assert [f["value"] for f in review.raw["embeds"][0]["fields"]] == ["I like {{user.id}}", "(not given)"]
    assert not alpha.can_see(applicant, review.chat_id)

    assert discord.click(review, "Approve", by=applicant).text == "Only a reviewer can decide this."
    discord.click(review, "Approve", by=reviewer)
    late = discord.click(review, "Reject")
    assert late.text == "This has been dealt with already."
    discord.wait_for("was approved", discord.dm("alpha", applicant))
    assert alpha.roles_of(applicant) == {roles["Approved"]["id"]}
    decided = discord.fresh(review)
    assert (decided.text.endswith("approved by bob"), decided.buttons) == (True, {})
    assert discord.click(alpha.show("application_apply"), "Apply", by=applicant).text.endswith("already.")


def test_the_stand_up_comes_on_weekdays_at_nine_and_not_late(team, alpha, discord):
    due = alpha.tool("registry_save", recipe="standup")["next"]["schedules/standup"]
    alpha.call("registry_run", action="standup_setup")
    times = [datetime.fromisoformat(text.split()[1]) for text in due]
    assert [(time.hour, time.weekday() < 5) for time in times] == [(9, True)] * 3

    team.advance((times[0] - datetime.fromtimestamp(team.now, UTC)).total_seconds() + 1)
    assert alpha.outcomes("schedules/standup", 1) == ["done"]
    prompt = discord.wait_for(f"Stand-up for {times[0]:%A}")
    [thread] = discord.calls("POST", f"{prompt.id}/threads")
    assert thread.body == {"name": f"Stand-up {times[0]:%Y-%m-%d}"}

    alpha.stop()
    team.advance((times[1] - times[0] + timedelta(hours=2)).total_seconds())
    alpha.start()
    assert alpha.outcomes("schedules/standup", 2)[1] == "skipped: the agent was down"
    assert alpha.model.count == 0
