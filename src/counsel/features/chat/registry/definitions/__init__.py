"""What an entry is made of, and the pure rules on it."""
