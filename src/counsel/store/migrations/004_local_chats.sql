-- A wake's priority follows from its source.
UPDATE inbox SET wake = json_remove(wake, '$.priority') WHERE json_type(wake, '$.priority') IS NOT NULL;

-- What the agent has said in the chats of `counselctl ask` and the dashboard.
CREATE TABLE local_messages (id TEXT PRIMARY KEY, chat_id TEXT NOT NULL, text TEXT NOT NULL, sent_at REAL NOT NULL);
CREATE TABLE local_files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    message_id TEXT NOT NULL REFERENCES local_messages ON DELETE CASCADE,
    name TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX local_files_message ON local_files (message_id);
