-- The access that each person was last known to have, so that a loss is also found after a restart.
CREATE TABLE standings (user_id TEXT PRIMARY KEY, level INTEGER NOT NULL) WITHOUT ROWID;
