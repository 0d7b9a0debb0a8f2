"""How much the service takes at once."""

MAX_BODY_BYTES = 32 * 2**20
MAX_BATCH_SCANS = 10_000
MAX_POINTS = 100_000
MAX_MESSAGE_BYTES = 8 * 2**20  # one scan, as JSON or on Kafka
USUAL_BROKER_BYTES = 1_000_000  # about the most that a broker takes by default
MAX_HEADER_BYTES = 2**20  # of a binary message
MAX_SURFACE_BYTES = 512 * 2**20  # a binary surface, and its arrays decompressed
MAX_SURFACE_POINTS = 50_000_000
MAX_VIEWS = 64
MAX_CHANNELS = 64
MAX_CHANNEL_NAME_LENGTH = 128
MAX_UNIT_LENGTH = 32
MAX_PART_ID_LENGTH = 256
MAX_TAGS = 64
MAX_TAG_NAME_LENGTH = 128
MAX_TAG_TEXT_LENGTH = 512
MIN_BASELINE_PARTS = 30
MAX_BASELINE_PARTS = 100_000
MAX_SOURCES = 12
MAX_PAGE_ITEMS = 1_000
DEFAULT_PART_NUMBERS = 20  # of one station
MAX_PART_NUMBERS = 1_000
DEFAULT_FLAG_RATE = 0.0027  # the share of good parts that three-sigma limits flag
FLAG_RATE_RANGE = (0.00001, 0.05)
