# The agent alpha. Change it with: counselctl edit alpha
bot_id: 1586288320457998336  # its Discord bot
home_channel: 1586288320457998338  # where it needs no mention
persona: researcher  # a shipped one, or a file in personas/
model: sonnet
permissions:
  mode: ask
budget:
  daily_usd: 5
idle_sleep: 1h
allow:
  users: [1586288379572518912]

# model: sonnet
# allow: {users: [], roles: []}  # who may command it, besides the owners
# permissions: {mode: ask}       # ask in Discord before it changes things
# budget: {daily_usd: 20}
