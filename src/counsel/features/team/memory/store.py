"""All that can be done with memory. Every method blocks, so a launcher calls them in a thread."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from counsel.config.paths import Paths
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.features.team.memory import archive, file_source, layout, said_source
from counsel.features.team.memory.briefing import size_of
from counsel.features.team.memory.entries import (
    ID,
    OPERATOR,
    Entry,
    checked_text,
    new_id,
    one_line,
    parse,
    printable,
    reapply,
    render,
    stamp_time,
    stamped,
)
from counsel.features.team.memory.index import Hit, Index
from counsel.features.team.memory.meaning import Meaning
from counsel.features.team.memory.repository import Change, Repository

HOUSEKEEPER = "counsel"  # the author of changes that only move entries
RERANK_TOKENS = 900  # about 20 short entries, and a third of a second of one core
PINNED_ROOM = 3400  # characters, with the stamps. Twice this and a briefing fit into what a hook may say.


@dataclass(frozen=True)
class Author:
    name: str
    link: str = ""  # to the message behind the change


class Memory:
    def __init__(
        self, root: Path, index: Path, mask: Callable[[str], str], *, is_shared: bool = False
    ) -> None:
        self.root = root
        self.repository = Repository(root, mask)
        self.index = Index(index, partial(file_source.take_in, root), is_shared=is_shared)
        self.conversations: Index | None = None  # of one agent
        self._mask = mask
        self._committed: dict[str, str] = {}

    @classmethod
    def of(cls, paths: Paths, agent: str, mask: Callable[[str], str], model: str | None = None) -> "Memory":
        """The team's memory, with the host's index of it, and this agent's conversations."""
        dirs, meaning = paths.agent(agent), Meaning(paths, model)
        memory = cls(paths.memory, meaning.team_index, mask, is_shared=True)
        take_in = partial(said_source.take_in, dirs.database)
        memory.conversations = Index(dirs.private / layout.CONVERSATION_INDEX, take_in)
        memory.use(meaning)
        return memory

    @property
    def indexes(self) -> list[Index]:
        return [index for index in (self.index, self.conversations) if index]

    def use(self, meaning: Meaning) -> None:
        for index in self.indexes:
            index.meaning = meaning
            if index.is_shared:  # agents with different models must not drop each other's vectors
                index.path = meaning.team_index

    def entries(self, file: str) -> list[Entry]:
        return parse(self._mask(layout.read(self.root, file)))

    def remember(self, author: Author, text: str, scope: layout.Scope) -> Entry:
        """A fact or task that this author has already stored is not stored twice."""
        entry = self._entry(new_id(), author, text)
        file = layout.file_for(scope, author.name, clock.now())
        with self.repository.writing():
            if scope != "task":
                self._make_room(file)
            content = layout.read(self.root, file).rstrip()
            if scope == "shared":
                for known in self.entries(layout.PINNED):
                    if known.text == entry.text:
                        return known
            if scope != "note" and entry.text.partition("\n")[0] in content:
                for known in parse(content):
                    if (known.author, known.text) == (entry.author, entry.text):
                        return known
            files = {file: f"{content}\n{entry.source}".lstrip("\n")}
            self._commit(files, author, f"Remember ({scope}): {one_line(entry.text)}", entry=entry.id)
        return entry

    def recall(self, query: str, limit: int = 10, rerank_tokens: int = RERANK_TOKENS) -> list[Hit]:
        if not query.strip():
            raise CounselError("The query is empty. Give a few words to search for.")
        self.notice_edits()
        return self.index.search(query, limit, rerank_tokens=rerank_tokens)

    def notice_edits(self) -> None:
        """Commit people's edits if that can be done at once: a reader waits for no lock."""
        if (versions := layout.versions(self.root)) != self._committed:
            with suppress(CounselError), self.repository.writing(wait=0):
                self._committed = versions

    def correct(self, author: Author, id_: str, text: str, *, only_of: str | None = None) -> Hit:
        """`only_of` limits it to that agent's files and the team's. Returns the entry as it now is."""
        entry = self._entry(id_, author, text)
        with self.repository.writing():
            copies = self._copies(id_, only_of)
            files = self._without(copies)
            file = copies[0].file
            files[file] = render(entry if old.id == id_ else old for old in self.entries(file))
            self._commit(files, author, f"Correct: {one_line(entry.text)}", entry=id_)
        return Hit(id_, entry.author, entry.date, file, entry.text)

    def forget(self, author: Author, id_: str, *, only_of: str | None = None, verb: str = "Forget") -> Hit:
        with self.repository.writing():
            copies = self._copies(id_, only_of)
            self._commit(self._without(copies), author, f"{verb}: entry {id_} of {copies[0].file}", entry=id_)
        return copies[0]

    def pin(self, author: Author, what: str) -> Entry:
        """Pin the entry with the id `what`, or else a new entry with that text.

        An agent's entry moves to the pinned file. A person's is copied, so that their page stays whole.
        """
        with self.repository.writing():
            pinned, moved = self.entries(layout.PINNED), list[Hit]()
            if ID.fullmatch(what):
                entry, moved = self._to_pin(author, what)
            else:
                entry = self._entry(new_id(), author, what)
            for known in pinned:
                if known.id == entry.id or known.text == entry.text:
                    return known
            if (size := size_of([*pinned, entry])) > PINNED_ROOM:
                raise CounselError(
                    f"Pinned entries are in every session, so together they hold {PINNED_ROOM:,} characters. "
                    f"With this one they would have {size:,}. Shorten it, or unpin another."
                )
            files = {layout.PINNED: render([*pinned, entry])} | self._without(moved)
            self._commit(files, author, f"Pin: {one_line(entry.text)}", entry=entry.id)
        return entry

    def unpin(self, author: Author, id_: str) -> Entry:
        """Make it an ordinary entry of shared memory, unless it was copied from a page that still has it."""
        with self.repository.writing():
            pinned = self.entries(layout.PINNED)
            if not (entry := next((entry for entry in pinned if entry.id == id_), None)):
                raise CounselError(f"No pinned entry has the id {id_[:40]!r}. List the pinned ones again.")
            files = {}
            if len(self.index.find(id_)) == 1:
                kept = entry if entry.date else self._entry(new_id(), author, entry.text)
                files[layout.SHARED] = render([*self.entries(layout.SHARED), kept])
            files[layout.PINNED] = render(other for other in pinned if other is not entry)
            self._commit(files, author, f"Unpin: {one_line(entry.text)}", entry=id_)
        return entry

    def undo(self, author: Author, change_id: str) -> Change:
        """Take back one change, and keep all later ones. What it added goes, wherever that now is."""
        with self.repository.writing():
            change = self.repository.change(change_id)
            contents = self.repository.contents(change)
            before = {entry.id for old, _ in contents.values() for entry in parse(old)}
            after = {entry.id for _, new in contents.values() for entry in parse(new) if entry.date}
            files = self._without(hit for hit in self.index.find(*after - before) if self._is_stamped(hit))
            for file, (old, new) in contents.items():
                files[file] = reapply(new, old, files.get(file, layout.read(self.root, file)))
            if all(text.strip() == layout.read(self.root, file).strip() for file, text in files.items()):
                raise CounselError(f"Nothing is left to undo of change {change.id} ({change.summary}).")
            self._commit(files, author, f"Undo: change {change.id}", entry=change.entry, undoes=change.id)
        return change

    def save_edit(self, author: Author, file: str, original: str, edited: str) -> None:
        """What agents changed since `original` was read stays."""
        with self.repository.writing():
            merged = reapply(original, layout.read(self.root, file), printable(edited))
            self._commit({file: merged}, author, f"Edit {file}")

    def tidy(self, agent: str, journal_after: float) -> None:
        """Commit people's edits, and move what is old out of the way."""
        with self.repository.writing():
            for file in (layout.SHARED, layout.reflections(agent)):
                self._make_room(file)
            # The latest day stays however old it is: it says what the agent was doing.
            for file in layout.note_files(self.root, agent)[:-1]:
                if (day := PurePosixPath(file).stem) < stamp_time(clock.now() - journal_after)[:10]:
                    files = archive.journal(self.root, agent, file)
                    self._commit(files, Author(HOUSEKEEPER), f"Move {agent}'s notes of {day} to its journal")
            self.repository.pack()

    def _entry(self, id_: str, author: Author, text: str) -> Entry:
        return stamped(id_, author.name, stamp_time(clock.now()), self._mask(checked_text(text)))

    def _to_pin(self, author: Author, id_: str) -> tuple[Entry, list[Hit]]:
        """Return the entry as it will be pinned, and the copies of it that make way."""
        copies = self._copies(id_, None)
        hit = copies[0]
        if layout.is_tasks(hit.file):
            raise CounselError("That is a pending task, which ends. Pin a rule in words of its own.")
        if self._is_stamped(hit):
            return stamped(id_, hit.author, hit.date, self._mask(hit.text)), copies
        return self._entry(id_, author, hit.passage), []

    def _is_stamped(self, hit: Hit) -> bool:
        return hit.author != OPERATOR or any(old.id == hit.id and old.date for old in self.entries(hit.file))

    def _make_room(self, file: str) -> None:
        if files := archive.overflow(self.root, file):
            self._commit(files, Author(HOUSEKEEPER), f"Archive the oldest entries of {file}")

    def _copies(self, id_: str, only_of: str | None) -> list[Hit]:
        if not (copies := self.index.find(id_)):
            raise CounselError(f"No entry has the id {id_[:40]!r}. A search shows each entry's id.")
        if only_of and any(copy.file == layout.PINNED for copy in copies):
            raise CounselError("That entry is pinned, so only a person can change it. Ask one to unpin it.")
        if not (allowed := [c for c in copies if not only_of or layout.owner(c.file) in (only_of, None)]):
            raise CounselError(f"That entry is {layout.owner(copies[0].file)}'s own. Ask them to change it.")
        if len(pages := sorted({copy.file for copy in allowed if not self._is_stamped(copy)})) > 1:
            raise CounselError(
                f"That line stands in {' and '.join(pages)}, so its id names no one entry. "
                "A person can edit the page with: counselctl memory edit"
            )
        return allowed

    def _without(self, hits: Iterable[Hit]) -> dict[str, str]:
        gone = {(hit.file, hit.id) for hit in hits}
        return {
            file: render(entry for entry in self.entries(file) if (file, entry.id) not in gone)
            for file in {file for file, _ in gone}
        }

    def _commit(self, files: dict[str, str], author: Author, summary: str, **trailers: str) -> None:
        self.repository.commit(files, author.name, summary, message=author.link, **trailers)
