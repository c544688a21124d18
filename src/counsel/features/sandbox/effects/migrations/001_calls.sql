-- The calls with effects that each turn began, for the case that it is run again.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    call_id TEXT NOT NULL UNIQUE,
    turn_id INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('asking', 'begun', 'background', 'finished')),
    result TEXT NOT NULL DEFAULT ''
);
CREATE INDEX calls_turn ON calls (turn_id);
