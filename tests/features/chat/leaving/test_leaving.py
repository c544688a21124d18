from counsel.testing import Gate, say, until, use


def ask_for(agent, person, *lines):
    agent.model.will(*lines, say("Done."))
    agent.ask("Please.", by=person)


def hourly(key):
    return use("schedule_create", prompt=f"Send the {key}", every="1h", key=key)


def keys(agent):
    return [schedule["key"] for schedule in agent.control("schedules")]


def take_role(discord, person, role):
    with discord.backend() as backend:
        backend.guilds[int(discord.server_id)].members[int(person)].role_ids.remove(int(role))


def test_removing_a_person_ends_their_work_alone_and_the_command_says_which(team, discord):
    maria, omar = discord.add_person("maria"), discord.add_person("omar")
    alpha, _ = team.add("alpha", allow={"users": [maria, omar]}), team.add("beta")
    alpha.start()
    ask_for(alpha, maria, hourly("revenue"), use("delegate", to="beta", task="Count", deadline="2h"))
    ask_for(alpha, omar, hourly("weather"))
    alpha.model.will(gate := Gate(say("Too late.")))
    discord.say(dm := discord.dm("alpha", maria), "Think long.", by=maria)
    gate.wait()
    alpha.control("pause", by="test")
    alpha.hear("Hers waits.", by=maria)
    alpha.hear("His waits.", by=omar)
    until(lambda: alpha.status()["queue"] == 2)

    said = team.ctl("allow", "alpha", "--user", "maria", "--remove").stdout
    gate.open()
    for work in ("the schedule revenue", "a task of beta", "1 waiting message", "a running turn"):
        assert work in said
    alpha.control("unpause")
    discord.wait_for("echo: His waits.")
    alpha.wait_idle()
    assert keys(alpha) == ["weather"] and not alpha.status()["tasks"]
    assert "Hers waits." not in "".join(request.text for request in alpha.model.requests)
    assert alpha.said(dm) == []
    assert "revenue" not in team.ctl("audit").stdout.partition("ended work")[2]


def test_a_role_that_was_lost_in_silence_or_access_lost_while_down_stops_the_next_run(team, discord):
    staff = discord.add_role("staff")
    maria, omar = discord.add_person("maria", [staff]), discord.add_person("omar", [staff])
    ann = discord.add_person("ann")
    alpha = team.add("alpha", allow={"roles": [staff], "users": [ann]}).start()
    for person, key in ((maria, "revenue"), (omar, "weather"), (ann, "news")):
        ask_for(alpha, person, hourly(key))
    first = alpha.model.count

    alpha.stop()
    assert "At its next start" in team.ctl("allow", "alpha", "--user", ann, "--remove").stdout
    team.advance(1800)
    alpha.start()
    until(lambda: keys(alpha) == ["revenue", "weather"])
    alpha.control("ended_work")

    take_role(discord, maria, staff)
    team.advance(1900, reload=False)
    alpha.control("unpause")  # which makes it look at its timers
    alpha.model.wait_for("Send the weather")
    until(lambda: keys(alpha) == ["weather"])
    alpha.wait_idle()
    runs = "".join(request.new_text for request in alpha.model.requests[first:])
    assert "revenue" not in runs and "news" not in runs
    assert sum("has lost access" in notice for notice in alpha.notices()) == 2

    with discord.failing("GET", "/guilds/*/members/*", 403):  # as for a bot that was removed
        assert alpha.control("ended_work").keys() == {maria}
    assert keys(alpha) == ["weather"]
