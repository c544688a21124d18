"""Search by meaning, with the real models. They are downloaded once, into Hugging Face's cache."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pytest

from counsel.config.paths import Paths
from counsel.features.team.memory.meaning import Meaning
from counsel.features.team.memory.store import Author, Memory
from counsel.models import catalogue
from counsel.models.model import REVISION_FILE
from counsel.testing import say, until, use
from counsel.testing.processes import descendants

pytestmark = pytest.mark.integration

FACTS = [
    "The office dog is allergic to chicken.",
    "Invoices go out on the first Monday of each month.",
    "The build fails with ZX4471 when the disk is full.",
    "Maria is on holiday until June.",
    "Резервные копии базы данных создаются каждую ночь.",
]


def install(paths, name="recall"):
    """As `counselctl models fetch` leaves it, but by links, which saves copying 470 MB for each test."""
    from huggingface_hub import hf_hub_download

    model = catalogue.find(name)
    model.folder(paths).mkdir(parents=True)
    for file in model.files:
        (model.folder(paths) / file).symlink_to(
            hf_hub_download(model.repository, file, revision=model.revision)
        )
    (model.folder(paths) / REVISION_FILE).write_text(model.revision)
    return model.folder(paths)


def write_facts(paths, filler=0):
    paths.memory.mkdir(parents=True, exist_ok=True)
    lines = [*FACTS, *(f"Rack {number} is full." for number in range(filler))]
    (paths.memory / "facts.md").write_text("".join(f"- {line}\n" for line in lines))


@pytest.fixture
def memory(tmp_path):
    paths = Paths.under(tmp_path)
    install(paths)
    install(paths, "english-reranker")
    write_facts(paths)
    paths.agent("alpha").private.mkdir(parents=True)
    memory = Memory.of(paths, "alpha", str)
    yield memory
    memory.index.meaning.worker.close()


def test_meaning_finds_other_words_and_other_languages_and_words_still_find_a_code(memory, tmp_path):
    for query, place in {
        "what must the pet not eat?": 0,
        "When are customers billed?": 1,
        "ZX4471": 2,
        "Wer hat Urlaub?": 3,
        "誰が休暇中ですか": 3,
        "how often do we back up the database": 4,
    }.items():
        assert memory.recall(query)[0].text == FACTS[place], query

    long = "Minutes of the meeting. " + "We went through the agenda and the budget. " * 40
    entry = memory.remember(
        Author("alpha"), long + "A tornado tore the roof off our barn in the night. " * 9, "shared"
    )
    assert memory.recall("storm damage")[0].id == entry.id
    memory.forget(Author("alpha"), entry.id)
    assert entry.id not in {hit.id for hit in memory.recall("storm damage")}

    memory.index.path.unlink()
    assert memory.recall("who is on vacation")[0].text == FACTS[3]
    memory.index.meaning.worker.close()
    install(Paths.under(tmp_path), "english-e5")
    memory.use(Meaning(Paths.under(tmp_path), "english-e5"))
    assert memory.recall("pet food intolerance")[0].text == FACTS[0]
    assert memory.index.meaning.error is None


def test_the_encoder_gives_the_similarities_that_sentence_transformers_documents():
    """The figures are those of the first example in that library's README."""
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    from counsel.models.bert import Bert

    files = ["config.json", "tokenizer.json", "model.safetensors"]
    revision = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    folder = Path(
        snapshot_download("sentence-transformers/all-MiniLM-L6-v2", revision=revision, allow_patterns=files)
    )
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    first, second, third = Bert(folder).encode([tokenizer.encode(text).ids for text in texts])
    assert [first @ second, first @ third, second @ third] == pytest.approx(
        [0.6660, 0.1046, 0.1411], abs=0.002
    )


def test_the_reranker_gives_its_published_scores_and_reads_no_other_language(tmp_path):
    """The figures are those of the example on the model's card."""
    from counsel.models.reranking import Reranker

    reranker = Reranker(install(Paths.under(tmp_path), "english-reranker"))

    def scores(question, *passages):
        return reranker.answer({"question": question, "passages": passages, "tokens": 900}, b"")[0]["scores"]

    answer = (
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers."
    )
    found = scores("How many people live in Berlin?", answer, "Berlin is well known for its museums.")
    assert found == pytest.approx([8.607, -4.320], abs=0.01)
    others = ["Wie viele Menschen leben in Berlin?", "Qui est en vacances ?", "誰が休暇中ですか", FACTS[4]]
    assert scores("Who lives in Berlin?", *others) == [None] * 4
    assert [scores(question, answer) for question in others] == [[None]] * 4


def test_keywords_answer_and_doctor_says_why_until_the_model_works_and_the_index_is_current(team):
    from counsel.config.load import load_config
    from counsel.ctl.doctor import recall

    def doctor():
        [finding] = recall.examine(load_config(team.paths, "alpha"), alpha.status())
        return f"{finding.status}: {finding.detail}"

    write_facts(team.paths, filler=20)
    alpha = team.add("alpha").start()
    assert "Maria" in alpha.call("recall", query="holiday")
    assert (
        doctor()
        == "skipped: memory is searched by keywords only: the model multilingual-minilm has not been fetched"
    )
    assert "by words only" in team.ctl("memory", "index").stdout

    weights = install(team.paths) / "model.safetensors"
    real = os.readlink(weights)
    weights.unlink()
    weights.write_text("damaged")
    assert "The local model failed" in team.ctl("memory", "index").stderr
    assert "Maria" in alpha.call("recall", query="holiday")
    assert "keywords only: The local model failed" in doctor()

    weights.unlink()
    weights.symlink_to(real)
    assert team.ctl("memory", "index").stdout == "alpha: up to date, for search by words and by meaning.\n"
    assert "hits are not reranked" in doctor()
    install(team.paths, "english-reranker")
    assert doctor().startswith("ok")
    assert "Maria" in alpha.call("recall", query="vacation").splitlines()[0]
    assert "numpy" not in Path(f"/proc/{alpha.pid}/maps").read_text()

    dm = team.discord.dm("alpha", team.discord.owner)
    for chat_id, text in ((alpha.channel, "My car has a flat tyre"), (dm, "My automobile was stolen")):
        alpha.model.will(say("Oh dear."))
        team.discord.say(chat_id, text)
        alpha.wait_idle()
    found = alpha.call("recall", query="vehicle trouble")
    assert "flat tyre" in found and "stolen" not in found

    (team.paths.memory / "garden.md").write_text("The tulips must be watered each morning.")
    beta = team.add("beta").start()
    assert "tulips" in beta.call("recall", query="flowers").splitlines()[0]

    def is_a_worker(pid):
        with suppress(FileNotFoundError, ProcessLookupError):  # it has ended since
            return b"counsel.models" in Path(f"/proc/{pid}/cmdline").read_bytes()
        return False

    assert sum(is_a_worker(pid) for agent in (alpha, beta) for pid in descendants(agent.pid)) == 1
    assert "tulips" in beta.call("remember", text="Flowers need no irrigation.", scope="shared")

    def look_until_told(request):
        return say("Done.") if "tulips" in request.text else use("pending_tasks")

    beta.model.will(*[look_until_told] * 50)
    beta.hear("Do flowers need irrigation?")
    beta.model.wait_for("tulips")
    beta.stop()

    write_facts(team.paths, filler=60)
    alpha.reload()
    until(lambda: alpha.status()["memory"]["index"]["backlog"], "the indexer to begin")
    until(lambda: not alpha.status()["memory"]["index"]["backlog"], "the indexer to end")
    alpha.stop()
    assert json.loads(team.ctl("memory", "search", "vacation", "--json").stdout)[0]["text"] == FACTS[3]
