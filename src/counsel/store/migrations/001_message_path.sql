CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    priority INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('waiting', 'claimed', 'done', 'failed', 'dropped', 'overheard')),
    wake TEXT NOT NULL,
    rule TEXT NOT NULL,
    reason TEXT NOT NULL DEFAULT '',
    deliveries INTEGER NOT NULL DEFAULT 0,
    crashes INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL
);
CREATE INDEX inbox_queue ON inbox (state, conversation, priority, id);
CREATE INDEX inbox_chat ON inbox (state, chat_id, id);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    cause TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    outcome TEXT,
    cost_usd REAL NOT NULL DEFAULT 0
);

CREATE TABLE deliveries (
    inbox_id INTEGER NOT NULL REFERENCES inbox ON DELETE CASCADE,
    turn_id INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    PRIMARY KEY (inbox_id, turn_id)
) WITHOUT ROWID;
CREATE INDEX deliveries_turn ON deliveries (turn_id);

CREATE TABLE steps (turn_id INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE, summary TEXT NOT NULL);
CREATE INDEX steps_turn ON steps (turn_id);

CREATE TABLE posts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT UNIQUE,
    chat_id TEXT NOT NULL,
    turn_id INTEGER,
    digest TEXT NOT NULL,
    created_at REAL NOT NULL
);
CREATE INDEX posts_turn ON posts (turn_id);

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    post_id INTEGER NOT NULL REFERENCES posts ON DELETE CASCADE,
    chat_id TEXT NOT NULL,
    body TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'sent', 'refused')),
    first_tried_at REAL,
    message_id TEXT,
    error TEXT NOT NULL DEFAULT ''
);
CREATE INDEX outbox_post ON outbox (post_id);
CREATE INDEX outbox_queue ON outbox (state, chat_id, id);
CREATE INDEX outbox_message ON outbox (message_id);

CREATE TABLE uploads (
    outbox_id INTEGER NOT NULL REFERENCES outbox ON DELETE CASCADE,
    name TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX uploads_outbox ON uploads (outbox_id);

CREATE TABLE timers (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    due_at REAL NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX timers_due ON timers (due_at);
