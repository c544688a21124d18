-- Who may let a request out of its private chat, as JSON. NULL once it needs no such consent.
ALTER TABLE approvals ADD COLUMN consent_of TEXT;

-- A rule quotes a call, so it belongs to the audience in which it was saved.
CREATE TABLE new_rules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    rule TEXT NOT NULL,
    saved_by TEXT NOT NULL,
    saved_at REAL NOT NULL,
    audience TEXT NOT NULL,
    UNIQUE (rule, audience)
);
INSERT INTO sqlite_sequence SELECT 'new_rules', seq FROM sqlite_sequence WHERE name = 'approval_rules';
INSERT INTO new_rules SELECT *, 'team' FROM approval_rules;
DROP TABLE approval_rules;
ALTER TABLE new_rules RENAME TO approval_rules;
