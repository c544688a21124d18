CREATE TABLE sessions (
    key TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    audience TEXT NOT NULL,
    history TEXT NOT NULL DEFAULT '{}',  -- Claude's id for it, and where to resume
    used_at REAL NOT NULL DEFAULT 0,
    UNIQUE (kind, name, audience)
);
CREATE INDEX sessions_chat ON sessions (chat_id);

-- What was last known of each chat, so that its audience is known while Discord is away too.
CREATE TABLE chats (
    id TEXT PRIMARY KEY,
    chat TEXT NOT NULL,
    audience TEXT NOT NULL
) WITHOUT ROWID;

-- Calls that wait for a person to let their text out of a private chat.
CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    askers TEXT NOT NULL,
    tool TEXT NOT NULL,
    arguments TEXT NOT NULL,
    digest TEXT NOT NULL,  -- of what the card showed
    has_files INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'agreed', 'running'))
);

-- Earlier turns are nobody's to read until they have been sorted into their audiences.
ALTER TABLE turns ADD COLUMN audience TEXT NOT NULL DEFAULT 'unsorted';
CREATE INDEX turns_chat ON turns (chat_id);

-- Sorting needs Discord, so `runtime/upgrade.py` does it, and then deletes this key.
INSERT INTO settings SELECT 'unsorted', 'true' WHERE EXISTS (SELECT 1 FROM settings WHERE key = 'first_start');

DELETE FROM timers WHERE kind IN ('thread-expiry', 'cache-record-expiry');
-- These notes were for whichever chat woke next, so nothing says who may read them.
DELETE FROM settings WHERE key IN ('notes_for_model', 'unnoted_work');
