"""Notes for the model. Each goes along with the next wake of one conversation, and causes none."""

from counsel.store.database import Database

_MOST = 20


class ModelNotes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, text: str, conversation: str) -> None:
        notes = [note for note in self._db.get(_key(conversation), []) if note != text]
        self._db.put(_key(conversation), [*notes, text][-_MOST:])

    def take(self, conversation: str) -> list[str]:
        notes: list[str] = self._db.get(_key(conversation), [])
        if notes:
            self._db.put(_key(conversation), None)
        return notes


def _key(conversation: str) -> str:
    return f"notes_for_model:{conversation}"
