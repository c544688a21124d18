CREATE TABLE image_requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- `running` at the API, or `waiting` for a person to send it to Midjourney.
    state TEXT NOT NULL CHECK (state IN ('running', 'waiting', 'done', 'failed')),
    wish TEXT NOT NULL,
    -- How many images it takes from the day's limit.
    counted INTEGER NOT NULL,
    created_at REAL NOT NULL
);

CREATE TABLE saved_images (key TEXT PRIMARY KEY, names TEXT NOT NULL, saved_at REAL NOT NULL) WITHOUT ROWID;
