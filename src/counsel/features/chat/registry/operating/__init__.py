"""What the model and `counselctl` can do with the registry."""
