"""The launcher's SQLite database."""
