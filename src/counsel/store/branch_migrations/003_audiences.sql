-- Each audience has a workspace of its own, so the same names can be in use in several.
CREATE TABLE by_audience (
    name TEXT NOT NULL,
    repo TEXT NOT NULL,
    audience TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    folder TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'closed', 'removed')),
    pull_request TEXT,
    changed_at REAL NOT NULL,
    origin TEXT NOT NULL,
    PRIMARY KEY (name, repo, audience)
) WITHOUT ROWID;
INSERT INTO by_audience
SELECT name, repo, 'team', chat_id, folder, state, pull_request, changed_at, origin FROM branches;
DROP TABLE branches;
ALTER TABLE by_audience RENAME TO branches;
CREATE INDEX branches_chat ON branches (chat_id);
