CREATE TABLE spend (
    day TEXT NOT NULL,
    cause TEXT NOT NULL,
    usd REAL NOT NULL,
    turns INTEGER NOT NULL,
    PRIMARY KEY (day, cause)
) WITHOUT ROWID;
