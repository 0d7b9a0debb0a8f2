"""The garbage collector's settings, for processes that handle scans by the thousand."""

import gc

COLLECT_AFTER_OBJECTS = 200_000


def set_imports_aside() -> None:
    """Or every few batches, all threads would stop while the collector walks PyTorch's objects."""
    gc.freeze()


def collect_seldom() -> None:
    """So that most of a batch's objects are gone before the collector looks at them."""
    set_imports_aside()
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
