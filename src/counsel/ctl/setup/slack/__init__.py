"""Setting an agent up on Slack."""
