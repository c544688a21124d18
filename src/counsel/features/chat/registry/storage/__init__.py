"""What the registry keeps in the database."""
