"""Rules that hold for every migration."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import counsel


def test_the_integrity_check_passes_a_healthy_row_of_every_table_without_rowid():
    """SQLite 3.40 reports NULLs in such a table unless its key comes first, and it would count as damaged."""
    scripts = [path.read_text() for path in Path(counsel.__file__).parent.rglob("*.sql")]
    tables = [
        found
        for script in scripts
        for found in re.findall(r"(CREATE TABLE (\w+)[^;]*WITHOUT ROWID)", re.sub("--.*", "", script))
    ]
    assert tables
    for statement, name in tables:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(statement)
            database.execute("PRAGMA ignore_check_constraints = ON")
            places = [place for (place,) in database.execute("SELECT pk FROM pragma_table_info(?)", [name])]
            database.execute(f"INSERT INTO {name} VALUES ({', '.join('1' * len(places))})")
            assert database.execute("PRAGMA quick_check").fetchall() == [("ok",)], name
            assert places == sorted(places, key=lambda place: place or len(places) + 1), name
