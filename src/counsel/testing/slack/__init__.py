"""A local Slack: the Web API and Socket Mode of one workspace, written from Slack's documentation."""
