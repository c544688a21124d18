"""One module for each command: `add_agent.py` holds `add-agent`, as its `command`."""
