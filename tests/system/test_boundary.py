"""Each line of the table in docs/security.md, and each power under `sandbox`, with the real units."""

import os
import pty
import re
import select
import subprocess

import pytest

from counsel.testing import Gate, say, until, use

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

STATE = "/var/lib/counsel"
TOO_MANY_PROCESSES = 'import os; [os.posix_spawn("/bin/sleep", ["sleep", "99"], {}) for _ in range(2500)]'
CLOSED = "Permission denied|No such file|Read-only file system"


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("boundary", with_limits=True) as site:
        yield site


@pytest.fixture(scope="module")
def alpha(site):
    site.add("beta").bash("echo diary > ~/diary; echo report > /var/lib/counsel/shared/beta/report")
    site.run("for d in /srv/data /data /var/www /home/ada; do mkdir -p $d; date > $d/f; done")
    return site.add("alpha")


@pytest.fixture
def grant(alpha):
    yield alpha.add_config
    alpha.add_config("")


def shell(site, script):
    return site.machine.try_run("counselctl shell alpha -- bash", stdin=script)


def shell_state(site):
    return site.run("systemctl show --value -p ActiveState counsel-shell@alpha")


def test_the_shell_writes_its_own_folders_and_reads_the_system_the_config_and_the_teams(site, alpha):
    written = f"touch ~/a a $TMPDIR/a {STATE}/shared/alpha/a /tmp/a /var/tmp/a /dev/shm/a"
    read = f"cat /etc/counsel/counsel.yaml {STATE}/shared/beta/report; ls /usr/bin {STATE}/memory >/dev/null"
    assert "report\nfine" in alpha.bash(f"set -e; {written}; {read}; echo fine")
    assert not site.machine.path("/tmp/a").exists()


def test_the_shell_changes_nothing_of_the_teams_or_the_launchers(alpha):
    own = f"{STATE}/agents/alpha"
    for command in (
        f"touch {STATE}/memory/planted",
        f"touch {STATE}/shared/beta/planted",
        f"echo >> {own}/session/team/planted",
        "touch /etc/counsel/agents/alpha.yaml",
        f"mv {own}/session {own}/old",
        f"mv {own}/workspace {own}/old",
    ):
        assert re.search(CLOSED, alpha.bash(command)), command


def test_the_shell_reaches_no_secret_database_other_home_or_data_of_the_host(site, alpha):
    closed = [
        "/run/credentials/counsel@alpha.service/agent_discord-token",
        "/etc/counsel/credentials/agents/alpha/discord-token",
        f"{STATE}/agents/alpha/private/state.db",
        f"{STATE}/agents/beta/home/diary",
        f"{STATE}/team/alpha.json",
        f"/proc/{alpha.pid}/environ",
        *("/srv/data/f", "/data/f", "/var/www/f", "/home/ada/f"),
    ]
    site.run(f"ls {' '.join(closed[1:])}")
    for line, path in zip(alpha.bash(f"cat {' '.join(closed)} 2>&1; true").splitlines(), closed, strict=True):
        assert re.search(rf"{path}'?: ({CLOSED})", line)
    assert alpha.bot.token not in alpha.use("Read", file_path=closed[0]) + alpha.bash("env")


def test_the_shell_reaches_no_control_socket_and_no_shells_socket(alpha):
    for name in ("alpha", "beta"):
        assert "Use sudo" in alpha.bash(f"counselctl call {name} fetch_messages '{{}}'")
        connect = "import socket as s; s.socket(s.AF_UNIX, s.SOCK_SEQPACKET)"
        connect += f".connect('/run/counsel-shell/{name}.sock')"
        assert "PermissionError" in alpha.bash(f'python3 -c "{connect}"')


def test_the_shell_cannot_signal_trace_or_limit_its_launcher(alpha):
    pid = alpha.pid
    assert "not permitted" in alpha.bash(f"kill -KILL {pid}")
    assert "not permitted" in alpha.bash(f"prlimit --pid {pid} --nofile=1:1")
    assert alpha.bash(
        f"python3 -c 'import ctypes; print(ctypes.CDLL(None).ptrace(16, {pid}, 0, 0))'"
    ).startswith("-1")
    assert alpha.pid == pid


def test_the_shells_unit_starts_on_demand_and_ends_with_sleep_or_with_its_launcher(site, alpha, grant):
    alpha.bash("setsid nohup sleep 9999 >/dev/null 2>&1 &")
    assert shell_state(site) == "active"
    pid = alpha.pid
    site.run(f"kill -KILL {pid}")
    until(lambda: not site.machine.try_run("ps -o comm= -u counsel-alpha").stdout)
    alpha.wait_restarted(pid)

    grant("idle_sleep: 0.1s")
    alpha.ask("hello")
    until(lambda: shell_state(site) == "inactive")
    assert site.run("ps -o pid= -u counsel-alpha,launch-alpha").split() == [str(alpha.pid)]


def test_a_shell_that_freezes_its_keepers_is_still_ended(site, alpha):
    alpha.model.will(use("Bash", command="pkill -STOP -x counsel-shell; touch frozen; sleep 9999"))
    alpha.hear("Freeze.")
    until(site.machine.path(f"{STATE}/agents/alpha/workspace/frozen").exists)
    assert "Stopped" in site.discord.command(alpha.channel, "alpha", "stop").text
    until(lambda: site.machine.try_run("pgrep -xu counsel-alpha sleep").returncode, timeout=120)
    assert alpha.ask("hello").text == "echo: hello"


def test_a_deleted_workspace_is_made_again(site, alpha):
    alpha.systemctl("restart")
    site.run(f"rm -r {STATE}/agents/alpha/workspace")
    assert "fine" in alpha.wait_ready().bash("touch new && echo fine")


def test_a_path_is_granted_by_one_line_and_doctor_names_a_mode_in_the_way(site, alpha, grant):
    site.run("mkdir -p '/srv/my site'; chmod 700 /srv/data")
    grant("sandbox: {read: [/srv/data, /home/ada], write: [/srv/my site]}")
    report = site.machine.try_run("counselctl doctor alpha").stdout
    assert "/srv/data has the mode 700" in report and "/srv/my site has the mode 755" in report

    site.run("chmod 755 /srv/data; chown counsel-alpha '/srv/my site'")
    assert "fine" in alpha.bash("cat /srv/data/f /home/ada/f && touch '/srv/my site/new' && echo fine")
    assert re.search(CLOSED, alpha.bash("touch /srv/data/new"))
    grant("")
    assert re.search(CLOSED, alpha.bash("cat /srv/data/f"))


def test_a_shell_whose_unit_is_looser_than_the_config_does_not_start(site, alpha, grant):
    grant("sandbox: {read: [/srv/data]}")
    alpha.bash("true")
    site.run("sed -i '/^sandbox/d' /etc/counsel/agents/alpha.yaml")
    alpha.reload()  # only the launcher, without the unit's step as root
    asked = alpha.hear("hello")
    until(lambda: "systemctl reload counsel@alpha" in alpha.journal())
    alpha.systemctl("reload")
    site.discord.wait_for("echo: hello", after=asked.id)


def test_the_journal_and_systemctl_status_can_be_granted_and_nothing_can_be_changed(site, alpha, grant):
    look = "journalctl -q -u counsel@beta | grep -o 'beta is ready'"
    look += "; systemctl status counsel@beta | grep Active:"
    assert "beta is ready" not in (before := alpha.bash(look)) and "Active:" not in before
    grant("sandbox: {journal: true}")
    assert "beta is ready" in (after := alpha.bash(look)) and "Active: active" in after
    assert re.search("denied|authentication", alpha.bash("systemctl stop counsel@beta"))
    assert site.run("systemctl is-active counsel@beta") == "active"
    assert site.run("systemctl show --value -p LoadState user@$(id -u counsel-alpha)") == "masked"


@pytest.mark.parametrize(
    ("command", "notice"),
    [
        ("python3 -c 'data = b\"x\" * (1 << 30)'", "ran out of memory"),
        (f"python3 -c '{TOO_MANY_PROCESSES}'; sleep 99", "limit of 2048 processes"),
    ],
    ids=["memory", "processes"],
)
def test_a_runaway_command_ends_with_a_notice_while_the_launcher_answers(site, alpha, grant, command, notice):
    grant("sandbox: {memory: 600M}" if "memory" in notice else "")
    pid = alpha.pid
    alpha.model.will(use("Bash", command=command))
    asked = alpha.hear("Build it.")
    assert "alpha" in site.discord.command(alpha.channel, "alpha", "status").text
    site.discord.wait_for(notice, after=asked.id)
    alpha.wait_idle()
    assert alpha.ask("hello").text == "echo: hello" and alpha.pid == pid
    assert site.machine.try_run("pgrep -xu counsel-alpha sleep").returncode


def test_the_shells_unit_is_as_hardened_as_the_docs_say(site, alpha, grant):
    def exposure():
        verdict = site.run("systemd-analyze security counsel-shell@alpha.service").splitlines()[-1]
        print(verdict)
        return float(re.search(r": (\d\.\d) ", verdict)[1])

    assert exposure() <= 3.5
    grant("sandbox: {containers: true}")
    assert exposure() <= 7.0


def test_the_operator_gets_the_agents_shell_also_while_it_is_down(site, alpha):
    script = "id; pwd; umask; grep -o 'counsel-shell@.*' /proc/self/cgroup | sort -u; ls /srv; echo $HOME"
    agents = alpha.bash(script)
    alpha.systemctl("stop")
    try:
        assert agents.startswith(shell(site, script).stdout.strip())
        assert shell(site, "exit 7").returncode == 7
    finally:
        alpha.systemctl("start")


def test_the_operators_terminal_is_not_the_shells(site, alpha):
    ours, theirs = pty.openpty()
    script = r"tty; test -t 0 && printf '\033]52;c;aGk=\007\033[1mbold\n'"
    command = site.machine.command(f'setsid -cw counselctl shell alpha -- sh -c "{script}"')
    assert subprocess.run(command, stdin=theirs, stdout=theirs, stderr=theirs).returncode == 0
    screen = b""
    while select.select([ours], [], [], 0)[0]:
        screen += os.read(ours, 65536)
    assert b"/dev/pts/" in screen and b"\x1b[1mbold" in screen and b"52;" not in screen
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("now", [False, True])
def test_a_new_secret_waits_for_the_turn_unless_told_not_to(site, alpha, now):
    gate, pid = Gate(say("Finished.")), alpha.wait_ready().pid
    alpha.model.will(gate)
    alpha.hear("Take your time.")
    gate.wait()
    script = f"echo secret-{now} | counselctl set-secret deploy alpha --file - {'--now' * now}"
    with subprocess.Popen(site.machine.command(script), stdout=subprocess.PIPE, text=True) as process:
        if not now:
            assert any("Waiting up to 10m for alpha" in line for line in process.stdout)
            assert alpha.pid == pid
            gate.open()
        said = process.stdout.read()
    gate.open()
    assert ("cut off" in said, "Restarted alpha" in said) == (now, True)
    alpha.wait_restarted(pid)
    alpha.wait_idle()
