"""What the model is shown of alike events that share a wake. Nothing that sets one apart is left out."""

from dataclasses import dataclass

from counsel.core.types import Wake

LONGEST_FOLDED = 20_000  # characters in one wake; further events start another
_SHOWN_WHOLE = 20


@dataclass(frozen=True)
class Group:
    """The events that one wake stands for."""

    route: str
    likeness: str
    count: int
    first_at: float  # when the launcher took them in
    last_at: float
    size: int = 0  # of what is shown of the folded ones
    instruction: str = ""
    wants_words: bool = False  # its plain text is posted, though the wake is not addressed

    @classmethod
    def of(cls, wake: Wake) -> "Group | None":
        return cls(**wake.data["event"]) if "event" in wake.data else None

    def is_like(self, other: "Group") -> bool:
        return (self.route, self.likeness) == (other.route, other.likeness)


def shown_of(event_id: int, text: str, first: str, place: int) -> str:
    """Empty if it reads as the first does. Far into a storm, only the words that differ."""
    old, new = first.split(), text.split()
    if old == new:
        return ""
    if place > _SHOWN_WHOLE and len(old) == len(new):
        changes = "; ".join(
            f"{before} → {after}" for before, after in zip(old, new, strict=True) if before != after
        )
        if len(changes) < len(text):
            return f"Event {event_id}: {changes}"
    return f"Event {event_id}:\n{text}"


def together(first: str, count: int, others: list[str]) -> str:
    heading = f"{count} alike events are folded into this one. The first:"
    same = count - 1 - len(others)
    parts = [f"{heading}\n{first}", f"{same} more read the same." * bool(same)]
    if others:
        parts += [
            "The others, each whole or as the words in which it differs from the first:",
            "\n".join(others),
        ]
    return "\n\n".join(filter(None, parts))
