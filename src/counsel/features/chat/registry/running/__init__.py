"""Runs flows, step by step."""
