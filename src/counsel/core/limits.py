"""The caps on the path of a message. docs/limits.md states them for users."""

MIB = 1 << 20
DAY = 86400

MESSAGE_UNITS = 2000  # Discord's, in UTF-16 units
CHUNK_UNITS = MESSAGE_UNITS - 10  # leaves room for a feature's mark on a chunk
CHUNKS_PER_POST = 8
UPLOAD_BYTES = 10 * MIB  # Discord's, on a server without boosts
UPLOAD_FILES = 10
UPLOAD_BYTES_TOGETHER = 24 * MIB  # Discord takes 25 MiB in a request, text and framing included

DOWNLOAD_BYTES = 100 * MIB
PASTE_BYTES = 256 * 1024
IMAGE_BYTES = 50 * MIB
IMAGE_PIXELS = 210_000_000  # above a 200-megapixel phone photo
IMAGES_PER_TURN = 20

QUEUE_LENGTH = 5000
MESSAGES_PER_MINUTE = 60  # from one sender who is not an owner
CATCH_UP_PER_CHAT = 10_000
WAKES_PER_TURN = 100
TEXT_PER_TURN = 200_000  # characters
TOOL_RESULT = 1_000_000  # characters
OVERHEARD_PER_CHAT = 20
CRASHES_PER_MESSAGE = 3

SHELL_TASKS = 2048  # as in counsel-shell@.service
RESTART_WAIT = 600  # seconds for which a restart waits for a turn

KEEP_FREE = 1024 * MIB  # on the disk, by shells and by daily backups
CONFIG_BYTES = 1 * MIB
KEEP_RECORDS = 30 * DAY
KEEP_DOWNLOADS = 30 * DAY
