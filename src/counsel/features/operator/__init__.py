"""The launcher's side of `counselctl` and the dashboard, and routine upkeep."""
