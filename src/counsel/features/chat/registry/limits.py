"""The registry's caps. docs/registry.md states them for users."""

from counsel.core.limits import DAY, MIB

ENTRIES = 5000
TRIGGERS = 1000
ENTRY_BYTES = 32 * 1024
SAVE_BYTES = 1 * MIB
IMPORT_NODES = 100_000  # keys and values in one file
NESTING = 50  # of keys and lists in one save
DEPTH = 10  # of sequence, if and call
STEPS = 100  # in a flow, with all that it calls
PATTERN_SIZE = 2000  # RE2 instructions
VERSIONS = 100  # of one entry

VALUE_LENGTH = 4000
LASTING_VALUES = 100_000  # counters and saved values
DATA_SECONDS = 366 * DAY  # of a post's `data`, from its last use
LONGEST_WAIT = 366 * DAY
UNFINISHED_RUNS = 10_000
RUNS_PER_MEMBER_PER_MINUTE = 120
ROLE_RUNS_PER_MEMBER_PER_HOUR = 20
CHAIN = 3  # runs in a row, each set off by the one before
DOUBLE_CLICK_SECONDS = 3

PLAN_SECONDS = 15 * 60
OPEN_PLANS = 20

KEEP = 90 * DAY  # audit records and snapshots
KEEP_ROWS = 100_000  # of each
