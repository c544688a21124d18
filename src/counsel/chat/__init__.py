"""The chat interface, and an adapter for each place to chat."""
