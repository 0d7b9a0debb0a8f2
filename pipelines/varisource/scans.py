"""One measurement of one part."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from varisource_schemas.channels import Channel
from varisource_schemas.views import View

Array: TypeAlias = NDArray[Any]
TagValue: TypeAlias = str | int | float | bool

LARGEST_READING = 1e30  # beyond this, sums of squares are no longer safe
NO_READING_CODES = (-32768, -32.768, -99.9999, -999.999, -524288, -524287, -524286, -524285)


@dataclass(frozen=True, eq=False)
class Scan:
    """A profile: heights `z` (points,) with NaN for a dropout, at positions `x` (points,).

    Without `x`, the positions are the sample numbers 0, 1, 2 and so on.
    `measured_at` has no zone where the file gave none. A surface has `views`, and a scan of
    several curves has `channels` by name. Both have an empty `z`.
    """

    z: Array = field(default_factory=lambda: np.empty(0))
    x: Array | None = None
    part_id: str | None = None
    measured_at: datetime | None = None
    tags: Mapping[str, TagValue] = field(default_factory=dict)
    views: Sequence[View] = ()
    file: str = ""  # tells apart the files that scans were read from, each with its own order
    channels: Mapping[str, Channel] = field(default_factory=dict)

    @property
    def curves(self) -> Mapping[str, Channel]:
        """Its channels, or else its one profile under the name ""."""
        return self.channels or {"": Channel(self.z, self.x)}

    @property
    def points(self) -> int:
        """How many readings and dropouts its curves hold. A surface has none."""
        return sum(len(curve.z) for curve in self.curves.values())


def mask_no_readings(
    z: Array, builtin_codes: bool = True, extra_codes: Iterable[float] = ()
) -> Array:
    """Return float64 `z`, of any shape, with NaN for infinities and no-reading codes.

    The result is `z` itself where there is nothing to convert or mask.
    """
    z = np.asarray(z, dtype=np.float64)
    lowest = np.fmin.reduce(z, axis=None, initial=np.inf)
    highest = np.fmax.reduce(z, axis=None, initial=-np.inf)
    if lowest == -np.inf or highest == np.inf:
        z = np.where(np.isinf(z), np.nan, z)
    for code in (*(NO_READING_CODES if builtin_codes else ()), *extra_codes):
        tolerance = abs(code) * 1e-7  # a code that was stored as float32 is slightly off
        if lowest - tolerance <= code <= highest + tolerance:
            z = np.where(np.abs(z - code) <= tolerance, np.nan, z)
    return z


def is_mere_count(x: Array) -> bool:
    """Whether these only number the samples, from 0 or from 1."""
    return any(np.array_equal(x, np.arange(len(x)) + first) for first in (0, 1))


def is_timed(scans: Sequence[Scan]) -> bool:
    return all(scan.measured_at for scan in scans)
