-- Who may find a message: the chat whose readers it has, with ! in front if that was private when it was said.
-- It is empty until the message has been sorted, and then nobody finds it.
ALTER TABLE said ADD COLUMN scope TEXT NOT NULL DEFAULT '';
CREATE INDEX said_by_scope ON said (scope);
