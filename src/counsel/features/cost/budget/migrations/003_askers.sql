CREATE TABLE new_spend (
    day TEXT NOT NULL,
    cause TEXT NOT NULL,
    asker TEXT NOT NULL,
    usd REAL NOT NULL,
    turns INTEGER NOT NULL,
    PRIMARY KEY (day, cause, asker)
) WITHOUT ROWID;
INSERT INTO new_spend SELECT day, cause, 'unknown', usd, turns FROM spend;
DROP TABLE spend;
ALTER TABLE new_spend RENAME TO spend;
