ALTER TABLE registry_plans ADD COLUMN asker TEXT;
