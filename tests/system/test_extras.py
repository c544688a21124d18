"""Hearing and skills under the hardened units, with the extra installed by apt."""

import shutil

import pytest

from counsel.models import catalogue
from counsel.testing import until
from tests.features.chat.voice.test_whisper import spoken

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

SKILL = "---\nname: brew\ndescription: How to brew tea\n---\n{}\n"


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("extras") as site:
        yield site


@pytest.fixture(scope="module")
def alpha(site):
    return site.add("alpha")


def test_launchers_and_root_share_the_skills_and_no_shell_can_change_them(site, alpha):
    beta = site.add("beta")
    site.run(
        "umask 077; mkdir brew; cat > brew/SKILL.md; counselctl skills install brew", SKILL.format("Steep.")
    )
    alpha.call("propose_skill", name="brew", why="Stronger", text=SKILL.format("Boil it."), scope="team")
    assert "Approved" in site.discord.click(site.discord.wait_for("+Boil it."), "Approve").text

    beta.use("Skill", skill="brew")
    assert "Boil it." in beta.model.requests[-1].text
    tried = beta.bash("echo x >> ../session/skills/*/brew/SKILL.md; ls /var/lib/counsel/team")
    assert "Permission denied" in tried and "No such file" in tried


def test_a_voice_note_is_heard_with_the_extra_from_apt(site, alpha):
    from huggingface_hub import snapshot_download

    model = catalogue.find("voice")
    files = snapshot_download(model.repository, revision=model.revision, allow_patterns=list(model.files))
    shutil.copytree(files, site.machine.path("/root/whisper"))
    site.machine.apt_install("/mnt/debs/extras/counsel-voice_*.deb")
    site.run("umask 077; counselctl models fetch voice --from whisper; counselctl restart")
    alpha.wait_ready()

    site.discord.speak(alpha.channel, spoken("Please restart the web server and tell me when it is done."), 4)
    (notice,) = until(lambda: [text for text in alpha.notices() if "hear" in text], "a notice", timeout=300)
    assert "restart the web server" in notice.lower()
