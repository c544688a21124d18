CREATE TABLE schedules (
    key TEXT PRIMARY KEY,
    timing TEXT NOT NULL,
    prompt TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    conversation TEXT NOT NULL,
    by_operator INTEGER NOT NULL,
    last_wake TEXT,
    last_at REAL,
    last_outcome TEXT
);
