"""Speech from espeak-ng, encoded as Discord sends it, through the real Whisper model."""

import io
import json
import os
import subprocess
from types import SimpleNamespace

import pytest

from counsel.config.load import load_config
from counsel.core.errors import CounselError
from counsel.ctl.doctor import voice as doctor
from counsel.testing import until
from counsel.testing.processes import descendants

pytestmark = pytest.mark.integration


def voice_note(wav):
    """Ogg Opus at 48 kHz and 32 kbit/s, in mono."""
    import av

    with av.open(io.BytesIO(wav)) as source, av.open(ogg := io.BytesIO(), "w", "ogg") as target:
        stream = target.add_stream("libopus", rate=48_000, layout="mono", bit_rate=32_000)
        for frame in source.decode(audio=0):
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))
    return ogg.getvalue()


def spoken(words, amplitude=100):
    command = ["espeak-ng", "--stdout", "-v", "en-us", "-s", "140", "-a", str(amplitude), words]
    return voice_note(subprocess.check_output(command))


def test_real_speech_reaches_claude_as_its_words(team, discord, alpha):
    assert "has not been fetched" in next(doctor.examine(load_config(team.paths, "alpha"))).detail
    team.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
    fetched = team.ctl("models", "fetch", "voice")
    assert fetched.returncode == 0, fetched.stderr
    states = {model["name"]: model["state"] for model in json.loads(team.ctl("models", "--json").stdout)}
    assert states["whisper-base"] == "ready"
    assert not descendants(alpha.pid)

    discord.speak(alpha.channel, spoken("Please restart the web server and tell me when it is done."), 4)
    heard = until(lambda: alpha.model.requests, "the model's request")[0].envelopes[0]["text"].lower()
    assert "restart the web server" in heard
    assert "restart the web server" in discord.wait_for("I heard").text.lower()

    discord.speak(alpha.channel, spoken("Nothing can be heard of this.", amplitude=0), 2)
    discord.wait_for("no speech")


def test_only_plain_audio_within_the_limit_is_decoded(tmp_path):
    from counsel.models.whisper import decode

    sound = spoken("One two three four five six seven eight nine ten.")
    assert len(decode(sound, 60)) > len(decode(sound[: len(sound) * 3 // 4], 60)) > 0
    (tmp_path / "other.ogg").write_bytes(sound)
    playlist = f"ffconcat version 1.0\nfile '{tmp_path}/other.ogg'\n".encode()
    for data, seconds, problem in [
        (sound, 1, "longer than"),
        (b"", 60, "damaged"),
        (playlist, 60, "damaged"),
    ]:
        with pytest.raises(CounselError, match=problem):
            decode(data, seconds)


def test_a_long_recording_is_heard_whole_and_ten_minutes_at_a_time(tmp_path, monkeypatch):
    from counsel.models import whisper

    def transcribe(samples, **_):
        return [SimpleNamespace(text=f" {len(samples) // 16_000 // 60} minutes.")], None

    model = SimpleNamespace(supported_languages=[], transcribe=transcribe)
    monkeypatch.setattr(whisper, "WhisperModel", lambda *_, **__: model)
    monkeypatch.setattr(whisper, "decode", lambda *_: range(25 * 60 * 16_000))
    answer, _ = whisper.load(tmp_path)({"language": None, "max_seconds": 3600}, b"")
    assert answer["text"] == " 10 minutes. 10 minutes. 5 minutes."
