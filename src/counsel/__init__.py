"""A team of always-on Claude Code agents on Discord, run by systemd."""

__version__ = "0.1.0"
