"""`counselctl backup` and `restore`. An agent's folders are read and written only as that agent's user."""
