# The team. Change it with: counselctl edit
server: 1587761338132725762  # its Discord server or Slack workspace
owners: [1587761338132725761]  # they command every agent, and get its notices
timezone: Europe/Berlin
discord:
  api_url: "http://127.0.0.1:41287/api/v10"
  gateway_url: "ws://127.0.0.1:41287/"

# timezone: Europe/Berlin  # for schedules and budgets; default: the host's
# defaults:                # any agent key, for all agents
#   model: sonnet
