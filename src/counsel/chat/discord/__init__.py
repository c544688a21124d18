"""The adapter for Discord. `adapter.py` puts its parts together."""
