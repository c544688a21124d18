-- The photos of a wake that waits, as the model will get them.
CREATE TABLE previews (
    key TEXT NOT NULL,
    file_id TEXT NOT NULL,
    image BLOB,
    problem TEXT NOT NULL,
    PRIMARY KEY (key, file_id)
);
