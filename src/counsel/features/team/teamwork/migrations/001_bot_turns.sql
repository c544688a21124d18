CREATE TABLE bot_turns (
    work TEXT PRIMARY KEY,
    count TEXT NOT NULL,
    counted_at REAL NOT NULL
) WITHOUT ROWID;

-- There was one count for the whole agent. It goes to the chat of its latest turn.
INSERT INTO bot_turns
SELECT json_extract(value, '$.chat_id'), json_object('turns', json_extract(value, '$.turns')), strftime('%s')
FROM settings WHERE key = 'bot_turns' AND json_extract(value, '$.turns') > 0;
UPDATE settings SET value = json_remove(value, '$.turns') WHERE key = 'bot_turns';
