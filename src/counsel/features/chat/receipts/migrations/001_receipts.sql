-- Messages whose reaction is not final yet, with the one that may be showing.
CREATE TABLE receipts (key TEXT PRIMARY KEY, shown TEXT) WITHOUT ROWID;
