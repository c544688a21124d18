"""Starts flows: from clicks, from what members do, and on schedule."""
