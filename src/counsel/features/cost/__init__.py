"""Counting, capping and lowering what the model costs."""
