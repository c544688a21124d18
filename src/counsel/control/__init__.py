"""The socket between `counselctl` and a launcher."""
