"""`counselctl demo`: two real launchers, the local Discord, and a chat in the terminal."""
