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
NO_READING_CODES = (
    -32768,
    -32.768,
    -99.9999,
    -999.999,
    -999.9999,
    -524288,
    -524287,
    -524286,
    -524285,
)

# The leading digits of other codes, from and to: nines, and the last few counts of an integer.
_CODE_DIGITS = [(9.999 - 1e-6, 9.999 + 1e-6), (9.99959, 10 - 1e-12)] + [
    (2**bits * (1 - max(8 / 2**bits, 1e-5)), 2**bits * (1 + 1e-5))
    for bits in (15, 16, 19, 23, 24, 31, 32, 63, 64)
]
_CODE_EDGES = np.sort(np.log10(_CODE_DIGITS) % 1, axis=None)
_FAR = 10  # times the range of the other readings
_LEAST_BY_ITSELF = 999  # of a code that has no varying readings to be compared with


@dataclass(frozen=True, eq=False, slots=True)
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
    """Return float64 `z` (..., points) with NaN for infinities and no-reading codes.

    Each curve is judged by itself, so that it is the same alone and in a table.
    The result is `z` itself where there is nothing to convert or mask.
    """
    z = np.asarray(z, dtype=np.float64)
    ends = _ends(z)
    lowest, highest = ends[0].min(initial=np.inf), ends[1].max(initial=-np.inf)
    given = z
    if lowest == -np.inf or highest == np.inf:
        z = np.where(np.isinf(z), np.nan, z)
    for code in (*(NO_READING_CODES if builtin_codes else ()), *extra_codes):
        tolerance = abs(code) * 1e-7  # a code that was stored as float32 is slightly off
        if lowest - tolerance <= code <= highest + tolerance:
            z = np.where(np.abs(z - code) <= tolerance, np.nan, z)
    if builtin_codes:
        suspect = looks_like_code(ends if z is given else _ends(z)).any(axis=0)
        if suspect.any() and (far := _are_far_codes(z[suspect])).any():
            z = z.copy()
            z[suspect] = np.where(far, np.nan, z[suspect])
    return z


def looks_like_code(values: Array) -> Array:
    """Whether each is made of nines or ends a number format's range, in whatever unit."""
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.log10(np.abs(values))
        digits = power - np.floor(power)
    rounded_nines = (digits < 1e-9) & ((values <= -100) | ((values >= 1e9) & (values < 1e30)))
    end_of_floats = (np.abs(power - 37.75) < 0.8) | (np.abs(power - 308.25) < 0.01)
    # 99.9 is more often a percentage than a code.
    three_nines = (np.abs(digits - np.log10(9.99)) < 1e-7) & ((values < 0) | (values >= 999))
    return np.asarray(
        (np.searchsorted(_CODE_EDGES, digits) % 2 == 1)
        | three_nines
        | rounded_nines
        | end_of_floats
        | (values == -99)
    )


def _ends(z: Array) -> Array:
    """(2, ...): each curve's lowest and highest reading, or inf and −inf if it has none."""
    return np.array(
        [np.fmin.reduce(z, axis=-1, initial=np.inf), np.fmax.reduce(z, axis=-1, initial=-np.inf)]
    )


@np.errstate(over="ignore", invalid="ignore")
def _are_far_codes(z: Array) -> Array:
    """Of `z` (curves, points): what looks like a code, and lies far outside the other readings."""
    like = looks_like_code(z)
    low, high = _ends(np.where(like, np.nan, z))[..., None]
    reach = np.maximum(_FAR * (high - low), np.maximum(high, -low))
    far = np.maximum(low - z, z - high) > reach
    # Values that all look like codes and yet differ may be those of a part 999.9997 mm high.
    far &= (low <= high) | (z < 0) | np.equal(*_ends(z))[..., None]
    by_itself = (np.abs(z) >= _LEAST_BY_ITSELF) & (z != -1000)  # which may be a set point
    return np.asarray(like & far & ((low < high) | by_itself))


def is_mere_count(x: Array) -> bool:
    """Whether these only number the samples, from 0 or from 1."""
    return any(np.array_equal(x, np.arange(len(x)) + first) for first in (0, 1))


def is_timed(scans: Sequence[Scan]) -> bool:
    return all(scan.measured_at for scan in scans)
