"""The launcher process: wiring, signals, systemd and logging."""
