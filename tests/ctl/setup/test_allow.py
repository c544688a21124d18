import pytest

from counsel.config.load import load_config

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")


def lists(team, kind):
    return {
        name: getattr(load_config(team.paths, name).agent.allow, kind) for name in team.paths.agent_names()
    }


def test_all_reaches_agents_with_a_list_of_their_own_and_those_that_come_later(team, discord, ctl):
    maria, omar, staff = discord.add_person("maria"), discord.add_person("omar"), discord.add_role("Staff")
    team.add("alpha", allow={"users": [omar]})
    team.add("beta")
    code, said = ctl("allow", "all", "--user", "@Maria", "--role", "staff")
    assert code == 0 and f"Found the person maria ({maria})" in said, said
    discord.add_channel("gamma")
    assert ctl("add-agent", "gamma", stdin=discord.add_bot("gamma").token)[0] == 0
    assert lists(team, "users") == {"alpha": (omar, maria), "beta": (maria,), "gamma": (maria,)}
    assert set(lists(team, "roles").values()) == {(staff,)}

    assert ctl("allow", "beta", "--user", "maria", "--remove")[0] == 0
    assert lists(team, "users") == {"alpha": (omar, maria), "beta": (), "gamma": (maria,)}
    with discord.backend() as backend:
        backend.remove_member(int(discord.server_id), int(maria))
    assert ctl("allow", "all", "--user", "maria", "--remove")[0] == 0
    assert lists(team, "users") == {"alpha": (omar,), "beta": (), "gamma": ()}


def test_a_name_that_is_not_exactly_one_persons_changes_nothing(team, discord, ctl, snapshot):
    team.add("alpha")
    maria, impostor = discord.add_person("maria"), discord.add_person("mallory")
    with discord.backend() as backend:
        backend.guilds[int(discord.server_id)].members[int(impostor)].nick = "Maria"
    before = snapshot()
    for flag, name, causes in [
        ("--user", "maria", ["Several are called", maria, impostor]),
        ("--user", "mall", ["Did you mean the person mallory"]),
        ("--user", "alpha", ["no person called alpha"]),
        ("--role", "@everyone", ["no role called"]),
        ("--user", "x" * 5000, ["1 to 100 characters"]),
    ]:
        code, said = ctl("allow", "alpha", flag, name)
        assert code == 1 and all(cause in said for cause in causes), said
    assert snapshot() == before
