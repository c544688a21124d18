from counsel.ctl.backup.daily import archives_in, prune


def test_backups_that_lack_something_never_push_out_the_whole_ones(tmp_path):
    made = [tmp_path / f"counsel-2026010{day}-030000.tar.gz" for day in range(1, 8)]
    for day, archive in enumerate(made, 1):
        archive.touch()
        prune(archive, 2, is_whole=day <= 3)
    assert archives_in(tmp_path) == [made[1], made[2], made[6]]
