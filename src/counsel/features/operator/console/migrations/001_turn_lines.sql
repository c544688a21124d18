-- What each turn heard, did and said. It is pruned with its turn.
CREATE TABLE turn_lines (
    id INTEGER PRIMARY KEY,
    turn_id INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX turn_lines_turn ON turn_lines (turn_id);

-- Turns from before this table get their lines from the other records.
INSERT INTO turn_lines (turn_id, at, kind, name, text)
SELECT turn_id, created_at, 'message', coalesce(json_extract(wake, '$.meta.user'), cause),
       substr(json_extract(wake, '$.text'), 1, 4000)
FROM deliveries JOIN inbox ON inbox.id = inbox_id ORDER BY inbox_id;
INSERT INTO turn_lines (turn_id, at, kind, name, text)
SELECT turn_id, started_at, 'tool', substr(summary, 1, instr(summary, ' ') - 1),
       substr(summary, instr(summary, ' ') + 1)
FROM steps JOIN turns ON turns.id = turn_id ORDER BY steps.rowid;
INSERT INTO turn_lines (turn_id, at, kind, name, text)
SELECT turn_id, created_at, 'reply', '', coalesce(json_extract(body, '$.content'), '')
FROM outbox JOIN posts ON posts.id = post_id JOIN turns ON turns.id = turn_id
WHERE state = 'sent' ORDER BY outbox.id;

CREATE VIRTUAL TABLE turn_search USING fts5 (name, text, content = turn_lines, content_rowid = id);
INSERT INTO turn_search (turn_search) VALUES ('rebuild');
CREATE TRIGGER turn_line_added AFTER INSERT ON turn_lines BEGIN
    INSERT INTO turn_search (rowid, name, text) VALUES (new.id, new.name, new.text);
END;
CREATE TRIGGER turn_line_removed AFTER DELETE ON turn_lines BEGIN
    INSERT INTO turn_search (turn_search, rowid, name, text) VALUES ('delete', old.id, old.name, old.text);
END;
