# The agent alpha. Change it with: counselctl edit alpha
bot_id: 1587761338145308672  # its bot
home_channel: 1587761338145308674  # where it needs no mention
persona: researcher  # a shipped one, or a file in personas/
model: sonnet
sandbox:
  memory: 2G
cache: 1h
voice:
  language: de
permissions:
  mode: ask
budget:
  daily_usd: 5
idle_sleep: 1h
allow:
  users: [1587761346861072384]

# model: sonnet
# allow: {users: [], roles: []}  # who may command it, besides the owners
# permissions: {mode: ask}       # ask in chat before it changes things
# budget: {daily_usd: 20}
