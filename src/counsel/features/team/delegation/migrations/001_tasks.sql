CREATE TABLE delegations (
    thread_id TEXT PRIMARY KEY,
    direction TEXT NOT NULL CHECK (direction IN ('to', 'from')),
    teammate TEXT NOT NULL,
    teammate_id TEXT NOT NULL,
    text TEXT NOT NULL,
    deadline REAL NOT NULL,
    chat_id TEXT NOT NULL,
    conversation TEXT NOT NULL,
    addressed INTEGER NOT NULL,
    state TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX delegations_state ON delegations (state);
