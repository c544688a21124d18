"""COUNSEL_TEST_SUITE chooses the Debian release, and COUNSEL_TEST_DEBS a folder of packages built for it."""

import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from counsel.testing import LocalDiscord, ScriptedModel
from tests.system.machine import ROOTS, SUITE, Machine, alone, clean_root
from tests.system.site import Site

TOP = Path(__file__).parents[2]
RELEASE = "5dfa9b7aaece8f974d58823c1caae2a56a74fc20"  # Counsel 0.1.0
RELEASE_0_2 = "0f8cac7e9dfd6680e589a5ab126aa2131c0d45f5"


@pytest.fixture(scope="session", autouse=True)
def prerequisites():
    if os.geteuid() != 0 or not all(map(shutil.which, ("mmdebstrap", "systemd-nspawn", "lintian"))):
        pytest.fail("Run these tests as root, after: apt install mmdebstrap systemd-container lintian")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A git repository of the working tree, as a fresh clone would have it."""
    folder = tmp_path_factory.mktemp("source")
    folder.chmod(0o755)
    script = """
        git -C "$0" ls-files -z --cached --others --exclude-standard |
            tar -C "$0" --create --null --ignore-failed-read --files-from=- | tar --extract
        git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm Test
    """
    subprocess.run(["sh", "-ec", script, TOP], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """One for all the processes of this run."""
    ours = tmp_path_factory.getbasetemp()
    return ours if worker_id == "master" else ours.parent


def build_debs(source, target):
    """As docs/install.md says, by a user who is not root, on a machine that has nothing else."""
    with alone(target.with_suffix(".lock")):
        if not target.exists():
            with Machine("builder", {"/mnt/source": source}) as machine:
                machine.add_user("ada")
                machine.run("cp -r /mnt/source counsel", "ada")
                machine.run("cd /home/ada/counsel; apt-get build-dep -qy --no-install-recommends ./")
                machine.run("make -C counsel deb", "ada")
                shutil.copytree(
                    machine.path("/home/ada/counsel/dist"), partial := target.with_suffix(".part")
                )
                partial.rename(target)
    return target


@pytest.fixture(scope="session")
def debs(source, shared_folder):
    built = os.environ.get("COUNSEL_TEST_DEBS")
    return Path(built).resolve() if built else build_debs(source, shared_folder / "debs")


def source_of(commit, folder):
    folder.chmod(0o755)
    archive = subprocess.run(["git", "archive", commit], cwd=TOP, check=True, capture_output=True).stdout
    subprocess.run(["tar", "--extract"], cwd=folder, input=archive, check=True)
    return folder


@pytest.fixture(scope="session")
def released_source(tmp_path_factory):
    return source_of(RELEASE, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def debs_of_0_2(tmp_path_factory):
    clean_root()
    source = source_of(RELEASE_0_2, tmp_path_factory.mktemp("release"))
    return build_debs(source, ROOTS / f"{SUITE}-debs-{RELEASE_0_2[:12]}")


@pytest.fixture(scope="session")
def released_debs(released_source):
    """A release never changes, so they are kept beside the clean root."""
    clean_root()
    return build_debs(released_source, ROOTS / f"{SUITE}-debs-{RELEASE[:12]}")


@pytest.fixture(scope="module")
def stand_ins():
    with closing(LocalDiscord()) as discord, closing(ScriptedModel()) as model:
        discord.front.rate_window = 0.05
        yield discord, model


@pytest.fixture(scope="module")
def new_site(debs, stand_ins):
    """Boots a clean machine and installs the packages."""

    @contextmanager
    def boot(name, **options):
        with Machine(name, {"/mnt/debs": debs}, **options) as machine:
            machine.apt_install("/mnt/debs/*.deb")
            yield Site(machine, *stand_ins)

    return boot
