CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    by_id TEXT NOT NULL,
    by_name TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    turn INTEGER,  -- no reference, since the record outlives the turn
    message_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL  -- of a tool call: ran or failed, and empty if it was refused or cut off
);
CREATE INDEX audit_person ON audit (by_id);
