-- `ref` is SECTION/KEY, such as actions/greet.
CREATE TABLE registry_entries (
    ref TEXT PRIMARY KEY,
    body TEXT NOT NULL,
    version INTEGER NOT NULL,
    confirmed TEXT NOT NULL,
    saved_at REAL NOT NULL
);

CREATE TABLE registry_uses (
    user TEXT NOT NULL,
    used TEXT NOT NULL,
    PRIMARY KEY (user, used)
) WITHOUT ROWID;
CREATE INDEX registry_users ON registry_uses (used);

CREATE TABLE registry_history (
    ref TEXT NOT NULL,
    version INTEGER NOT NULL,
    body TEXT,
    at REAL NOT NULL,
    who TEXT NOT NULL,
    why TEXT NOT NULL,
    PRIMARY KEY (ref, version)
);

CREATE TABLE registry_audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    who TEXT NOT NULL,
    what TEXT NOT NULL,
    why TEXT NOT NULL,
    outcome TEXT NOT NULL,
    steps TEXT NOT NULL DEFAULT '[]'
);

-- Runs that have not ended. `id` is that of the audit record.
CREATE TABLE registry_runs (id INTEGER PRIMARY KEY, resume_at REAL, state TEXT NOT NULL, program TEXT NOT NULL);

CREATE TABLE registry_values (
    scope TEXT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    expires_at REAL,
    PRIMARY KEY (scope, owner, name)
) WITHOUT ROWID;
CREATE INDEX registry_expiry ON registry_values (expires_at);

CREATE TABLE registry_members (user_id TEXT PRIMARY KEY, roles TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE registry_snapshots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    before_what TEXT NOT NULL,
    content TEXT NOT NULL
);

CREATE TABLE registry_plans (
    token TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    params TEXT NOT NULL,
    why TEXT NOT NULL,
    description TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'confirmed', 'rejected', 'used')),
    answered_by TEXT,
    expires_at REAL NOT NULL,
    chat_id TEXT,
    conversation TEXT
);
