"""The config keys that belong to features. `schema` joins them into one agent config."""
