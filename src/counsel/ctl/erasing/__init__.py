"""`counselctl erase`: removes a person's private data and their words from an agent's state."""
