"""Types and pure rules. Nothing here does I/O or imports the rest of Counsel."""
