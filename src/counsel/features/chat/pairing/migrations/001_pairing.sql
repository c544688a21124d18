CREATE TABLE pairing_requests (
    code TEXT PRIMARY KEY,
    user_id TEXT NOT NULL UNIQUE,
    user_name TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    expires_at REAL NOT NULL,
    is_denied INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TABLE paired (
    user_id TEXT PRIMARY KEY,
    user_name TEXT NOT NULL,
    approved_by TEXT NOT NULL,
    approved_at REAL NOT NULL
) WITHOUT ROWID;
