"""The path of a message, and the points where features plug in. It names no feature."""
