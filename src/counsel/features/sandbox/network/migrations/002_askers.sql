-- Whose work waits for the answer.
ALTER TABLE network_hosts ADD COLUMN asker TEXT;
