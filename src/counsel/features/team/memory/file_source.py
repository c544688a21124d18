"""Keeps an index in step with the Markdown files of memory."""

from pathlib import Path

from counsel.core.errors import CounselError
from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import parse, stamp_time
from counsel.features.team.memory.index import Hit, Writer
from counsel.features.team.memory.outline import headings_of


def take_in(root: Path, writer: Writer) -> None:
    db = writer.db
    current = layout.versions(root)
    known = dict(db.execute("SELECT file, version FROM files"))
    changed = [file for file in {*current, *known} if current.get(file) != known.get(file)]
    # The archive goes first, so that after a rebuild later rows are still newer entries.
    for file in sorted(changed, key=lambda file: (not file.startswith(layout.ARCHIVE), file)):
        with db:
            db.execute("BEGIN IMMEDIATE")
            version = layout.version(root, file) if file in current else None
            now = db.execute("SELECT version FROM files WHERE file = ?", [file]).fetchone()
            if now and now[0] == version:  # another launcher has just taken it in
                continue
            _replace(writer, root, file)
            db.execute("UPDATE files SET version = ? WHERE file = ?", [version, file])
            db.execute("DELETE FROM files WHERE version IS NULL")


def _replace(writer: Writer, root: Path, file: str) -> None:
    try:
        entries = parse(layout.read(root, file))
        saved = stamp_time((root / file).stat().st_mtime)
    except (CounselError, OSError):
        entries, saved = [], ""
    places = writer.places(file)
    fresh = {
        (entry.id, entry.author, entry.text, headings): (place, entry.date)
        for place, entry, headings in zip(places, entries, headings_of(entries), strict=False)
    }
    sql = "SELECT row, place, id, author, text, headings FROM entries WHERE place BETWEEN ? AND ?"
    for row, old_place, *key in writer.db.execute(sql, [places[0], places[-1]]).fetchall():
        if (kept := fresh.pop(tuple(key), None)) is None:
            writer.remove(row)
        elif kept[0] != old_place:
            writer.db.execute("UPDATE entries SET place = ? WHERE row = ?", [kept[0], row])
    for (id_, author, text, headings), (place, date) in fresh.items():
        writer.add(Hit(id_, author, date or saved, file, text, headings), place, is_prose=not date)
