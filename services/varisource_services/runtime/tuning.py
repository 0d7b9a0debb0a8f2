"""The interpreter's settings, for a process that handles scans by the thousand."""

import gc

COLLECT_AFTER_OBJECTS = 200_000


def collect_seldom() -> None:
    """Left alone, the collector walks all that the imports made every few batches."""
    gc.freeze()
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
