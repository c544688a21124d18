import pytest

from counsel.features.team.skills.library import Library, Skill

FILES = {"SKILL.md": b"---\ndescription: How to brew tea\n---\nSteep it."}


@pytest.mark.integration
def test_a_restore_brings_back_the_skills_as_they_were(team, tmp_path_factory):
    team.add("alpha")
    library, archive = Library(team.paths), str(tmp_path_factory.mktemp("backups") / "team.tar.gz")
    library.install(Skill("brew"), FILES, after=0, origin="a test", by="me")
    assert team.ctl("backup", archive).returncode == 0
    library.undo(Skill("brew"), "me")
    restored = team.ctl("restore", archive, "--force")
    assert restored.returncode == 0, restored.stderr
    assert library.files(Skill("brew")) == FILES
