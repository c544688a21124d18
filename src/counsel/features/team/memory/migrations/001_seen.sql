-- The shared facts that each conversation knows of, as JSON by id, and the file's version back then.
CREATE TABLE memory_seen (conversation TEXT PRIMARY KEY, version TEXT NOT NULL, facts TEXT NOT NULL);
