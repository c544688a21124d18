-- The threads in `chats` that have no session, and since when that is known.
CREATE TABLE idle_threads (
    id TEXT PRIMARY KEY,
    since REAL NOT NULL
) WITHOUT ROWID;
