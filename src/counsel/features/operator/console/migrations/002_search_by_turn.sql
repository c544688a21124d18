-- What the index reads in place of `text`, where the two differ. See `searchable` in search.py.
ALTER TABLE turn_lines ADD COLUMN words TEXT;
-- The lines up to this id get their `words` in the background.
INSERT INTO settings SELECT 'lines_without_words', id FROM turn_lines ORDER BY id DESC LIMIT 1;

DROP TRIGGER turn_line_added;
DROP TRIGGER turn_line_removed;
DROP TABLE turn_search;

-- The upper half of a rowid is the line's turn, so a word's turns are read from the index alone, in order.
CREATE VIRTUAL TABLE turn_search USING fts5 (name, text, content = '');
INSERT INTO turn_search (rowid, name, text) SELECT (turn_id << 32) + id, name, text FROM turn_lines ORDER BY 1;
CREATE TRIGGER turn_line_added AFTER INSERT ON turn_lines BEGIN
    INSERT INTO turn_search (rowid, name, text)
    VALUES ((new.turn_id << 32) + new.id, new.name, coalesce(new.words, new.text));
END;
CREATE TRIGGER turn_line_removed AFTER DELETE ON turn_lines BEGIN
    INSERT INTO turn_search (turn_search, rowid, name, text)
    VALUES ('delete', (old.turn_id << 32) + old.id, old.name, coalesce(old.words, old.text));
END;
CREATE TRIGGER turn_line_changed AFTER UPDATE ON turn_lines BEGIN
    INSERT INTO turn_search (turn_search, rowid, name, text)
    VALUES ('delete', (old.turn_id << 32) + old.id, old.name, coalesce(old.words, old.text));
    INSERT INTO turn_search (rowid, name, text)
    VALUES ((new.turn_id << 32) + new.id, new.name, coalesce(new.words, new.text));
END;

CREATE INDEX turns_conversation ON turns (conversation);
