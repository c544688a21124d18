"""`counselctl backup --keep`, which the daily timer runs."""

import os
import tarfile

from counsel.core.limits import MIB
from tests.small_disk import small_disk


def test_only_the_newest_backups_are_kept_and_no_other_file_is_touched(team, tmp_path_factory):
    team.add("alpha")
    folder = tmp_path_factory.mktemp("backups")
    old = [f"counsel-2020010{day}-030000.tar.gz" for day in (1, 2, 3)]
    others = ["counsel-before-upgrade.tar.gz", "notes.txt"]
    for name in (*old, *others, f".{old[0]}.abc.partial"):
        (folder / name).touch()
        os.utime(folder / name, (0, 0))
    done = team.ctl("backup", "--keep", "2", str(folder))
    assert done.returncode == 0, done.stderr
    new = done.stdout.strip()
    assert set(os.listdir(folder)) == {old[2], os.path.basename(new), *others}
    assert tarfile.is_tarfile(new)
    assert "needs a folder" in team.ctl("backup", "--keep", "2", str(folder / "x.tar.gz")).stderr


def test_a_backup_that_would_take_the_last_gigabyte_fails_and_keeps_the_old_ones(team, tmp_path_factory):
    workspace = team.add("alpha").dirs.workspace
    workspace.mkdir(parents=True)
    (workspace / "data").write_bytes(os.urandom(6 * MIB))
    with small_disk(tmp_path_factory.mktemp("backups"), "size=1028m") as folder:
        (folder / (old := "counsel-20200101-030000.tar.gz")).touch()
        done = team.ctl("backup", "--keep", "1", str(folder))
        assert done.returncode == 1
        assert "does not fit" in done.stderr
        assert "Traceback" not in done.stderr
        assert os.listdir(folder) == [old]
