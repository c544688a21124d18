CREATE TABLE usage (
    day TEXT NOT NULL,
    cause TEXT NOT NULL,
    model TEXT NOT NULL,
    kind TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    usd REAL NOT NULL,
    PRIMARY KEY (day, cause, model, kind)
) WITHOUT ROWID;
