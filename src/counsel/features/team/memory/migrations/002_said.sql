-- What was said to and by the agent. A deleted message keeps its row, with no text, so it cannot come back.
-- Every change replaces the row, and so gives it a new revision for the index to find.
CREATE TABLE said (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    message_id INTEGER NOT NULL UNIQUE,
    chat_id TEXT NOT NULL,
    chat TEXT NOT NULL,  -- its name
    is_dm INTEGER NOT NULL,
    author TEXT NOT NULL,
    text TEXT,
    added TEXT NOT NULL DEFAULT ''  -- a transcript or a paste, which an edit of the message leaves alone
);
CREATE INDEX said_by_chat ON said (chat_id);

-- Begin with what the inbox and the outbox still hold. An answer counts only in a chat that is known by then.
CREATE TEMP TABLE heard AS
    SELECT CAST(key AS INTEGER) AS message_id, chat_id, json_extract(wake, '$.meta.chat') AS chat,
        json_extract(wake, '$.meta.chat') = 'DM' AS is_dm, json_extract(wake, '$.meta.user') AS author, json_extract(wake, '$.text') AS text
    FROM inbox
    WHERE state = 'done' AND key = json_extract(wake, '$.message_id') AND json_extract(wake, '$.text') != ''
        AND json_extract(wake, '$.meta.chat') IS NOT NULL AND json_extract(wake, '$.meta.user') IS NOT NULL;
INSERT OR IGNORE INTO said (message_id, chat_id, chat, is_dm, author, text)
    SELECT * FROM heard
    UNION ALL
    SELECT CAST(outbox.message_id AS INTEGER), chat_id, chat, is_dm, 'you', json_extract(body, '$.content')
    FROM outbox JOIN (SELECT chat_id, chat, max(is_dm) AS is_dm FROM heard GROUP BY chat_id) USING (chat_id)
    WHERE state = 'sent' AND json_extract(body, '$.content') != '' AND json_extract(body, '$.content') NOT LIKE '⚙%'
    ORDER BY 1;
DROP TABLE heard;
