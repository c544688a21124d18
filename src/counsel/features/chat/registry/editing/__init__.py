"""Reads, checks and saves entries."""
