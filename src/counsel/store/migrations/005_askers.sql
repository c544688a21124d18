-- Each is an `Asker` as JSON, or NULL for what was stored before work had one.
ALTER TABLE turns ADD COLUMN asker TEXT;
ALTER TABLE shares ADD COLUMN asker TEXT;

-- A person's message is that person's work.
UPDATE inbox SET wake = json_set(wake, '$.asker', json_object(
    'id', json_extract(wake, '$.user_id'),
    'name', coalesce(json_extract(wake, '$.meta.user'), 'a person'),
    'powers', 'full'
)) WHERE cause = 'person' AND json_extract(wake, '$.user_id') IS NOT NULL;
