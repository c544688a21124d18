-- What the model is shown of an event that is folded into another. Null for the first of a wake.
ALTER TABLE events ADD COLUMN shown TEXT;

-- The wakes of events that are not settled yet.
CREATE TABLE open_event_wakes (
    id INTEGER PRIMARY KEY,
    wake_key TEXT NOT NULL UNIQUE,
    route TEXT NOT NULL,
    likeness TEXT NOT NULL,
    chat_id TEXT NOT NULL
);
CREATE INDEX open_event_wakes_alike ON open_event_wakes (route, likeness, chat_id);
