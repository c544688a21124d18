-- So that a person's messages can be erased, whatever they are called by then. Empty for the agent's own.
ALTER TABLE said ADD COLUMN author_id TEXT NOT NULL DEFAULT '';
UPDATE said SET author_id = known.id FROM (
    SELECT json_extract(wake, '$.meta.user') AS name, json_extract(wake, '$.user_id') AS id FROM inbox
    WHERE json_extract(wake, '$.user_id') IS NOT NULL AND key = json_extract(wake, '$.message_id') GROUP BY 1
) AS known WHERE known.name = said.author AND said.author != 'you';
