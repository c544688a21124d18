-- A row is made with a turn's first snapshot of a checkout. It stays only if the turn changed files there.
CREATE TABLE turn_changes (
    turn_id INTEGER NOT NULL REFERENCES turns (id) ON DELETE CASCADE,
    checkout TEXT NOT NULL,
    started_at REAL NOT NULL,
    is_named INTEGER NOT NULL DEFAULT 0,
    found TEXT,  -- JSON; null until the turn has ended
    is_shared INTEGER NOT NULL DEFAULT 0,
    undone_by TEXT,
    PRIMARY KEY (turn_id, checkout)
);
