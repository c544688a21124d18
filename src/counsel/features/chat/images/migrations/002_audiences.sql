-- Whose workspace holds the files.
ALTER TABLE saved_images ADD COLUMN audience TEXT NOT NULL DEFAULT 'team';
