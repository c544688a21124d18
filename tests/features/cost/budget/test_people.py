import json

from counsel.testing import Gate, say, until, use


def test_a_persons_cap_counts_across_agents_and_holds_only_their_work(team, discord, at_noon):
    ivan = discord.add_person("ivan")
    team.configure(people={ivan: {"daily_usd": 0.5}}, defaults={"allow": {"users": [ivan]}})
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()

    # The proxy refuses the turn's second request.
    alpha.model.will(use("Bash", command="true").using(1000, 100_000))
    alpha.hear("something dear", by=ivan)
    discord.wait_for("Your daily budget is used up", alpha.channel)
    assert len(alpha.model.requests) == 1

    beta.hear("and you?", by=ivan)
    discord.wait_for("Your daily budget is used up", beta.channel)
    beta.model.will(say("At once."))
    beta.hear("urgent")
    discord.wait_for("At once.")
    until(lambda: not beta.status()["doing"] or beta.status()["state"] == "held")
    assert "and you?" not in beta.model.requests[-1].text

    cost = json.loads(team.ctl("cost", "--by", "person", "--json").stdout)
    assert cost["by_person"].keys() == {ivan, discord.owner} and cost["by_person"][ivan] > 0.5
    assert round(sum(cost["by_person"].values()), 6) == cost["total_usd"]
    own = discord.command(beta.channel, "beta", "cost", by=ivan).text
    assert "of your $0.50 today" in own and discord.owner not in own and "I have spent" not in own
    assert f"<@{ivan}>" in discord.command(beta.channel, "beta", "cost").text

    team.configure(people={ivan: {"daily_usd": 50}})
    beta.reload()
    discord.wait_for("echo: and you?")


def test_work_that_waits_for_one_persons_cap_does_not_keep_another_from_stopping(team, discord, at_noon):
    ivan, bob = discord.add_person("ivan"), discord.add_person("bob")
    team.configure(people={ivan: {"daily_usd": 0.5}}, defaults={"allow": {"users": [ivan, bob]}})
    alpha = team.add("alpha").start()
    alpha.model.will(use("Bash", command="true").using(1000, 100_000), gate := Gate())
    alpha.hear("something dear", by=ivan)
    discord.wait_for("Your daily budget is used up")
    alpha.hear("something long", by=bob)
    gate.wait()
    stopped = discord.command(alpha.channel, "alpha", "stop", by=bob)
    assert stopped.text == "Stopped. Messages still waiting: 1."
