"""Slack, through slack_sdk and Socket Mode. Only a team on Slack imports this package."""
