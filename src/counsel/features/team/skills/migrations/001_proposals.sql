-- A row never changes, so its id stands for exactly the text that the owner saw. An answer deletes it.
CREATE TABLE skill_proposals (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    agent TEXT,  -- NULL for the whole team
    based_on INTEGER NOT NULL,  -- the version that it follows
    files TEXT NOT NULL,  -- JSON: the whole skill, with each file in base64
    diff TEXT NOT NULL,
    is_new INTEGER NOT NULL,
    why TEXT NOT NULL,
    conversation TEXT,
    created_at REAL NOT NULL
);
