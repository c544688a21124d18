CREATE TABLE network_hosts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    host TEXT NOT NULL,
    port INTEGER NOT NULL,
    allowed INTEGER NOT NULL DEFAULT 0,
    refused INTEGER NOT NULL DEFAULT 0,
    last_at REAL NOT NULL,
    reason TEXT,  -- of the latest refusal
    answer TEXT,  -- asked, once, always or deny
    answer_reason TEXT,  -- the refusal that the question or the answer is about
    answer_at REAL,
    chat_id TEXT,  -- whose work was refused
    card INTEGER,  -- its post
    UNIQUE (host, port)
);
