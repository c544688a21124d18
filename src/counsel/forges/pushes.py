"""Reads which refs a push over HTTP would change, and refuses one in git's own protocol.

gitprotocol-pack(5) describes both.
"""

import re
from dataclasses import dataclass

RESULT_TYPE = "application/x-git-receive-pack-result"
_END = b"0000"
_UPDATE = re.compile(rb"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) ([^\0\n]+)", re.IGNORECASE)
_LARGEST_BAND = 995  # what fits a packet of either side band


@dataclass(frozen=True)
class Update:
    old: str
    new: str
    ref: str

    @property
    def deletes(self) -> bool:
        return not self.new.strip("0")


@dataclass(frozen=True)
class Push:
    updates: tuple[Update, ...]
    has_side_band: bool

    @classmethod
    def parse(cls, start: bytes) -> "Push":
        """Raises ValueError unless `start` has the whole list of updates, which comes ahead of the pack."""
        updates, has_side_band, place = [], False, 0
        while (header := start[place : place + 4]) != _END:
            if (size := int(header, 16)) < 4:
                raise ValueError("not a packet")
            line, place = start[place + 4 : place + size], place + size
            has_side_band |= b"side-band" in line.partition(b"\0")[2]
            if found := _UPDATE.match(line):
                old, new, ref = (part.decode(errors="replace") for part in found.groups())
                updates.append(Update(old.lower(), new.lower(), ref.strip()))
        return cls(tuple(updates), has_side_band)

    def refusal(self, ref: str, explanation: str) -> bytes:
        """The whole push is refused. git prints the explanation, and exits with an error."""
        reasons = {update.ref: "sent together with a held branch" for update in self.updates}
        reasons[ref] = "held by Counsel"
        lines = ["unpack ok\n", *(f"ng {name} {reason}\n" for name, reason in reasons.items())]
        report = b"".join(_packet(line.encode()) for line in lines) + _END
        if not self.has_side_band:
            return report
        return _in_band(b"\2", f"{explanation}\n".encode()) + _in_band(b"\1", report) + _END


def _packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + 4, data)


def _in_band(band: bytes, data: bytes) -> bytes:
    return b"".join(
        _packet(band + data[at : at + _LARGEST_BAND]) for at in range(0, len(data), _LARGEST_BAND)
    )
