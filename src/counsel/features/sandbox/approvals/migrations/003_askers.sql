ALTER TABLE approvals ADD COLUMN asker TEXT;
-- A rule covers askers who have at least these powers.
ALTER TABLE approval_rules ADD COLUMN powers TEXT NOT NULL DEFAULT 'full';
