# The team. Change it with: counselctl edit
server: 1586288320374112257  # its Discord server
owners: [1586288320374112256]  # they command every agent, and get its notices
timezone: Europe/Berlin
discord:
  api_url: "http://127.0.0.1:40407/api/v10"
  gateway_url: "ws://127.0.0.1:40407/"

# timezone: Europe/Berlin  # for schedules and budgets; default: the host's
# defaults:                # any agent key, for all agents
#   model: sonnet
