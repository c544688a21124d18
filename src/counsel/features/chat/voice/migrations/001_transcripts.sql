-- What was heard in each recording, so that none is transcribed twice.
CREATE TABLE voice_transcripts (
    file_id TEXT PRIMARY KEY,
    message_id TEXT NOT NULL,
    text TEXT NOT NULL,
    heard_at REAL NOT NULL
);
CREATE INDEX voice_transcripts_by_message ON voice_transcripts (message_id);
