#!/bin/sh
# The Agent SDK takes one executable and no arguments of ours.
exec "$COUNSEL_PYTHON" -I -m counsel.claude.wrapper "$@"
