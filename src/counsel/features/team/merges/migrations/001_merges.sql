-- Changes to a default branch that wait for a tap, and pushes that have had one.
CREATE TABLE held_merges (
    id TEXT PRIMARY KEY,
    record TEXT NOT NULL  -- JSON
);
