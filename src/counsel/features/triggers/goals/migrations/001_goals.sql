CREATE TABLE goals (
    id TEXT PRIMARY KEY,
    key TEXT NOT NULL,
    terms TEXT NOT NULL,
    asker TEXT NOT NULL,
    audience TEXT NOT NULL,
    is_approved INTEGER NOT NULL,
    limit_usd REAL NOT NULL,
    created_at REAL NOT NULL,
    changed_at REAL NOT NULL,
    chat_id TEXT NOT NULL,
    has_thread INTEGER NOT NULL,
    state TEXT NOT NULL,
    note TEXT NOT NULL,
    spent_usd REAL NOT NULL,
    dearest_usd REAL NOT NULL,
    revision INTEGER NOT NULL,
    worked_at REAL,
    checked_at REAL,
    has_news INTEGER NOT NULL,
    may_have_written INTEGER NOT NULL,
    idle_rounds INTEGER NOT NULL,
    files TEXT NOT NULL,
    output TEXT NOT NULL,
    cut_off TEXT NOT NULL,
    proposal TEXT
);
CREATE INDEX goals_chat ON goals (chat_id);

CREATE TABLE goal_rounds (
    goal_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    began_at REAL NOT NULL,
    usd REAL NOT NULL DEFAULT 0,
    report TEXT NOT NULL DEFAULT '',
    output TEXT NOT NULL DEFAULT '',
    outcome TEXT NOT NULL DEFAULT 'running',
    made_progress INTEGER NOT NULL DEFAULT 0,
    verdict TEXT,  -- the judge's answer, until it has been acted on
    PRIMARY KEY (goal_id, number)
);
