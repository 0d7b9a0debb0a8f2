"""How long work tells its caller where it is."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and what is happening now. It may raise to cancel."""


def silent(share: float, step: str) -> None:
    """Show nothing."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Let a stage count from 0 to 1 while the whole moves from `start` to `end`."""
    return lambda share, step: progress(start + (end - start) * share, step)
