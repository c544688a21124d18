import subprocess

import pytest

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]


def test_lintian_finds_no_unexplained_error(debs):
    # counsel-runtime holds one file that we may not change, and lintian needs minutes for it.
    (deb,) = debs.glob("counsel_*.deb")
    done = subprocess.run(["lintian", "--fail-on=error", deb], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
