CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    route TEXT NOT NULL,
    delivery TEXT NOT NULL,
    received_at REAL NOT NULL,
    likeness TEXT NOT NULL,
    digest TEXT NOT NULL,
    passed_over TEXT,  -- why it woke nobody
    wake_key TEXT,     -- alike events share one
    payload BLOB       -- compressed
);
CREATE INDEX events_delivery ON events (delivery);
CREATE INDEX events_route ON events (route, id);
CREATE INDEX events_wake ON events (wake_key, id);

-- The wakes that have reached the model, for `max_event_turns`.
CREATE TABLE event_turns (
    wake_key TEXT PRIMARY KEY,
    route TEXT NOT NULL,
    likeness TEXT NOT NULL,
    events INTEGER NOT NULL,
    began_at REAL NOT NULL
);
CREATE INDEX event_turns_route ON event_turns (route, began_at);
