from counsel.shell.tidying import vacate


def test_vacating_leaves_the_empty_folders_of_a_repository(tmp_path):
    git = tmp_path / "home/notes/.git"
    for folder in (git / "refs/heads", tmp_path / "tmp/empty", tmp_path / "workspace"):
        folder.mkdir(parents=True)
    (git / "HEAD").write_text("ref: refs/heads/main\n")
    assert not vacate(str(tmp_path), before=0)
    assert (git / "refs/heads").is_dir()

    (git / "HEAD").unlink()
    assert vacate(str(tmp_path), before=0)
