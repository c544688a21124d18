CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    tool TEXT NOT NULL,
    input TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    conversation TEXT,
    chat_id TEXT NOT NULL,
    shown_in TEXT NOT NULL,
    addressed INTEGER NOT NULL,
    created_at REAL NOT NULL,
    answers TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'granted'))
);

CREATE TABLE approval_rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    rule TEXT NOT NULL UNIQUE,
    saved_by TEXT NOT NULL,
    saved_at REAL NOT NULL
);
