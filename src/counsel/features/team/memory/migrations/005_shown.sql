-- What each session has been shown of memory, as JSON. Its entries are known by a digest of their text.
CREATE TABLE memory_shown (conversation TEXT PRIMARY KEY, shown TEXT NOT NULL);
