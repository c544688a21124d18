"""A Discord on loopback: REST and gateway for several bots, over simcord's model of a server."""
