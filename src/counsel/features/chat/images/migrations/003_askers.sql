ALTER TABLE image_requests ADD COLUMN asker TEXT;
