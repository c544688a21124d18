"""A day's engineering under the shipped units, asked for in Discord."""

import json
import shlex

import pytest

from counsel.testing import reply, say, until, use

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

TOOLS = (
    "automake bubblewrap build-essential busybox-static chromium chromium-sandbox crun dpkg-dev gdb libtool "
    "npm openssh-client openssh-server podman python3-venv slirp4netns passt strace uidmap"
)
SHARED = "/var/lib/counsel/shared"
# With their ports, they are allowed also where a mirror serves them from a private address.
INDEXES = ["deb.debian.org:80", "pypi.org:443", "files.pythonhosted.org:443", "registry.npmjs.org:443"]
_CERTIFICATES = ("PIP_CERT", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("work") as site:
        site.run("systemctl mask ssh.service ssh.socket")  # the machine shares the host's network
        site.machine.apt_install(TOOLS)
        site.run("chmod 666 /dev/net/tun")  # as udev does on a real host
        site.run("sed -n 's/^deb /deb-src /p' /etc/apt/sources.list > /etc/apt/sources.list.d/source.list")
        site.run("apt-get update -q")
        yield site


@pytest.fixture(scope="module")
def alpha(site):
    """Its shell has no way out but the proxy."""
    agent = site.add("alpha")
    allow = shlex.quote(f"network.allow={json.dumps(INDEXES)}")
    site.run(f"counselctl add-agent alpha --yes --set network.mode=listed --set {allow}")
    return agent.wait_ready()


def step(script):
    env = dict.fromkeys(_CERTIFICATES, "/etc/ssl/certs/ca-certificates.crt")
    command = ["env", *(f"{name}={value}" for name, value in env.items()), "bash", "-eo", "pipefail", "-c"]
    return use(
        "Bash", command=shlex.join([*command, f"exec 2>&1\n{script}\necho it-worked"]), timeout=600_000
    )


def work(agent, *scripts, then=None):
    """Each script is one Bash call, and must succeed. Returns what each printed."""
    start = len(agent.model.requests)
    agent.model.will(*map(step, scripts), *([then] if then else []), say("Finished."))
    agent.hear("Get to work.")
    until(lambda: not agent.model.lines, "the work to end", timeout=900)
    agent.wait_idle()
    results = [request.results[0] for request in agent.model.requests[start + 1 :]][: len(scripts)]
    for script, result in zip(scripts, results, strict=True):
        assert "it-worked" in result and "Exit code" not in result, f"{script}\n{result}"
    return results


def test_an_agent_builds_and_tests_real_projects_takes_a_screenshot_and_runs_a_container(site, alpha):
    alpha.add_config("sandbox: {containers: true}")
    in_c, in_python, _, in_a_container = work(
        alpha,
        """apt-get source -q libyaml >/dev/null; cd libyaml-*/; autoreconf -fi >/dev/null 2>&1
        ./configure -q CFLAGS='-O2 -flto' >/dev/null; make -j2 >/dev/null
        make check | grep -E '^(PASS|FAIL|SKIP|# )' | tee ../c.log""",
        """python3 -m venv venv; venv/bin/pip install -q pytest
        venv/bin/pip download -q --no-deps --no-binary idna idna==3.10; tar xf idna-3.10.tar.gz
        venv/bin/pip install -q ./idna-3.10; venv/bin/pytest -q idna-3.10/tests | tail -1 | tee python.log""",
        f"echo '<h1>Built</h1>' > page.html; {SCREENSHOT} --screenshot=/tmp/page.png file://$PWD/page.html",
        """export STORAGE_DRIVER=vfs  # this machine's root is an overlay, which cannot hold another
        mkdir -p image/bin; cp /bin/busybox image/bin; tar -C image -c . | podman import - mine
        podman run --rm --user 1234 mine /bin/busybox sh -c 'echo contained as $(/bin/busybox id -u)'""",
        then=reply("Here are the results.", files=["c.log", "python.log", "/tmp/page.png"]),
    )
    alpha.add_config("")
    assert "# FAIL:  0" in in_c and "PASS: test-reader" in in_c
    assert " passed" in in_python and "failed" not in in_python
    assert "contained as 1234" in in_a_container
    files = next(post.files for post in alpha.posts() if post.text == "Here are the results.")
    assert list(files) == ["c.log", "python.log", "page.png"]
    assert files["page.png"].startswith(b"\x89PNG")


SCREENSHOT = (
    "chromium --headless --disable-gpu --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-quic --host-resolver-rules='MAP * ~NOTFOUND'"
)
PLAYWRIGHT = """
const {chromium} = require(process.env.HOME + '/.local/lib/node_modules/playwright-core');
chromium.launch({executablePath: '/usr/bin/chromium', chromiumSandbox: true,
                 args: ['--host-resolver-rules=MAP * ~NOTFOUND']}).then(async browser => {
    const page = await browser.newPage();
    await page.setContent('<h1>From Playwright</h1>');
    console.log(await page.textContent('h1'));
    await browser.close();
})
"""
GIT_OVER_SSH = """
mkdir -p ~/.ssh; cd ~/.ssh; ssh-keygen -qt ed25519 -N '' -f id_ed25519; ssh-keygen -qt ed25519 -N '' -f host
printf 'HostKey %s/host\nAuthorizedKeysFile %s/id_ed25519.pub\nStrictModes no\n' $PWD $PWD > sshd_config
printf 'Host forge\nStrictHostKeyChecking no\nProxyCommand /usr/sbin/sshd -if %s/sshd_config\n' $PWD > config
cd; git init -q --bare remote.git; git clone -q forge:remote.git clone; cd clone
git commit -qm First --allow-empty; git push -q origin HEAD; git -C ../remote.git log --all --format='by %an'
"""


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("echo 'all: ; @echo made' | make -f -", "made"),
        (
            "echo 'int main(){}' > a.c; gcc -g -flto a.c; gdb -q -batch -ex 'b main' -ex run a.out",
            "Breakpoint 1,",
        ),
        ("strace -f -e trace=execve true", "execve("),
        (
            "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp sh -c 'echo pid $$'",
            "pid 2",
        ),
        ("echo 12345 > f; python3 -c 'import os; os.truncate(\"f\", 2)'; chown $USER f; wc -c f", "2 f"),
        ("python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'", "[1]"),
        (
            "python3 -m venv u; u/bin/pip install -q uv; u/bin/uv venv w; u/bin/uv pip install -p w six",
            "+ six",
        ),
        ("npm install -g semver@7.6.3; semver -i 1.2.3", "1.2.4"),
        (f"echo '<b>Seen</b>' > p.html; {SCREENSHOT} --dump-dom file://$PWD/p.html", "<b>Seen</b>"),
        (f"npm install -g playwright-core@1.49.1; node -e {shlex.quote(PLAYWRIGHT)}", "From Playwright"),
    ],
    ids=["make", "gdb", "strace", "bubblewrap", "truncate", "shm", "uv", "npm", "chromium", "playwright"],
)
def test_what_an_ordinary_user_can_run_the_agent_can_run(alpha, script, printed):
    assert printed in work(alpha, script)[0]


def test_a_private_shell_runs_make_git_bubblewrap_and_chromium(site, alpha):
    work(
        alpha,
        "git init -q tool; echo 'all: ; @echo made' > tool/Makefile; cd tool; git add .; git commit -qm One",
    )
    script = (
        "set -e; git clone -q /var/lib/counsel/agents/alpha/workspace/tool; make -sC tool; "
        "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev sh -c 'echo pid $$'; "
        f"echo '<b>Seen</b>' > p.html; {SCREENSHOT} --dump-dom file://$PWD/p.html"
    )
    printed = alpha.bash_in(site.discord.dm("alpha"), site.discord.owner, script)
    assert all(text in printed for text in ("made", "pid 2", "<b>Seen</b>")), printed


def test_git_works_over_ssh(site, alpha):
    site.run("usermod --shell /bin/sh --password '*' counsel-alpha")  # for the server's side
    assert "by alpha" in work(alpha, GIT_OVER_SSH)[0]


def test_a_teammate_clones_what_was_copied_to_the_shared_folder(site, alpha):
    beta = site.add("beta")
    made = "git init -q app; date > app/run; git -C app add run; git -C app commit -qm First"
    work(
        alpha,
        f"{made}; cp -a app {SHARED}/alpha; chmod -R g+rX {SHARED}/alpha; chmod +x {SHARED}/alpha/app/run",
    )
    assert "First" in work(beta, f"git clone -q {SHARED}/alpha/app; git -C app log --oneline")[0]
