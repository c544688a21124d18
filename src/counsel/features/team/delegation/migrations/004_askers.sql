ALTER TABLE delegations ADD COLUMN stored_asker TEXT;
