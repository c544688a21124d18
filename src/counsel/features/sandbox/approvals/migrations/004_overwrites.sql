-- What a Write would change in a file that exists, as a diff. It is NULL if no such file could be read.
ALTER TABLE approvals ADD COLUMN overwrites TEXT;
