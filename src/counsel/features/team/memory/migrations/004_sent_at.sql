-- A message's id becomes opaque text, and its time a column of its own. So far, each id was Discord's.
CREATE TABLE said_with_times (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    message_id TEXT NOT NULL UNIQUE,
    chat_id TEXT NOT NULL,
    chat TEXT NOT NULL,
    is_dm INTEGER NOT NULL,
    author TEXT NOT NULL,
    text TEXT,
    added TEXT NOT NULL DEFAULT '',
    scope TEXT NOT NULL DEFAULT '',
    sent_at REAL NOT NULL
);
INSERT INTO said_with_times SELECT *, ((message_id >> 22) + 1420070400000) / 1000.0 FROM said;
-- The index has read up to some revision, so none may be used again.
DELETE FROM sqlite_sequence WHERE name = 'said_with_times';
UPDATE sqlite_sequence SET name = 'said_with_times' WHERE name = 'said';
DROP TABLE said;
ALTER TABLE said_with_times RENAME TO said;
CREATE INDEX said_by_chat ON said (chat_id);
CREATE INDEX said_by_scope ON said (scope);
CREATE INDEX said_by_age ON said (sent_at);
