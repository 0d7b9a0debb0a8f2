"""The recipe for profiles."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, JsonValue

from varisource.errors import ScanMismatchError
from varisource.numerics.batching import WIDE_FEATURES, Rows, batches
from varisource.prepare.inputs import Parts, as_scans
from varisource.prepare.profiles import steps
from varisource.prepare.profiles.reindexing import Reindexing
from varisource.prepare.profiles.spikes import Candidates, UsualSpikes
from varisource.prepare.recipe import Prepared, PreparedBaseline, Recipe, RecipeKind
from varisource.progress import Progress
from varisource.scans import Array, Scan, is_mere_count, mask_no_readings
from varisource.units import SAMPLES, Units, unit_of_x
from varisource_schemas.recipe import RecipeOptions

_ALIGNING_ROUNDS = 4
_STEP_WORDS: dict[tuple[str, object], str] = {
    ("level", "offset"): "each scan's height offset is removed",
    ("level", "line"): "each scan's offset and tilt are removed",
    ("align", "start"): "scans are aligned on their first reading",
    ("align", "shape"): "scans are aligned on their shape",
    ("despike", True): "stray spikes are masked, and flag a part if they are unlike the baseline's",
    ("despike", False): "spikes are kept",
    ("reindex", True): "the bead is reindexed by arc length",
    ("lengths", "fixed"): "a scan that ends early has missing readings",
    ("lengths", "variable"): "a scan that ends early is a shorter curve",
    ("builtin_codes", False): "the built-in no-reading codes are real values",
}


class _Settings(BaseModel):
    """The fields of a recipe that are not arrays."""

    options: RecipeOptions
    has_positions: bool
    max_gap: float
    length_weight: float
    averages_repeats: bool = False


@dataclass(frozen=True, eq=False)
class ProfileRecipe:
    """A vector holds the heights at `grid[used]`, then the curve's length if lengths vary.
    With the reindexing step, the reindexed profile stands in place of those heights.

    A short curve is continued at its last height. Unlike stretching, that leaves every
    feature at its own x, so that shifts and widths keep their physical meaning.
    """

    kind: ClassVar[RecipeKind] = "profile"
    share_of_fit: ClassVar[float] = 0.05
    channels: ClassVar[Mapping[str, Recipe]] = {}

    options: RecipeOptions
    has_positions: bool  # whether the baseline came with x
    sample_x: Array  # where the samples of a scan without x lie
    grid: Array  # (points,)
    used: Array  # (points,) bool: where the baseline had enough readings
    max_gap: float
    length_weight: float  # height units per unit of length; 0 where lengths are fixed
    reference: Array  # (points,): the shape to align on; empty without that step
    height_range: Array = field(default_factory=lambda: np.empty(0))  # likewise, for reindexing
    spikes: UsualSpikes | None = None  # a model of format 2 has none, and masks every spike
    averages_repeats: bool = True  # an older model takes the first reading at each position

    @property
    def points(self) -> Array:
        return self.grid

    @property
    def n_readings(self) -> int:
        return len(self.sample_x)

    @property
    def is_wide(self) -> bool:
        return len(self.grid) > WIDE_FEATURES

    @property
    def lengths_vary(self) -> bool:
        return self.length_weight > 0

    @property
    def x(self) -> Array:
        """The position of each height that `heights_at_x` gives."""
        return np.asarray(self.grid[self.used])

    @cached_property
    def step(self) -> float:
        return float(np.median(np.diff(self.grid)))

    def units(self, unit: str, x_unit: str | None) -> Units:
        return Units(unit_of_x(unit, x_unit) if self.has_positions else SAMPLES, unit)

    def mismatch(self, scan: Scan) -> str | None:
        if scan.views:
            return "is a surface, but the model was fitted on profiles"
        if scan.channels:
            return "has channels, but the model was fitted on single curves"
        if not self.has_positions and scan.x is not None and not is_mere_count(scan.x):
            return (
                "has positions, but the model was fitted on scans with none, so they can't be "
                "compared; leave x out, or fit a model on scans that have it"
            )
        if self._by_sample_number(scan) and len(scan.z) > len(self.sample_x):
            return self._other_count(len(scan.z))
        return None

    def state(self) -> tuple[dict[str, JsonValue], dict[str, Array]]:
        plain = _Settings.model_validate(self, from_attributes=True).model_dump(mode="json")
        arrays = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in plain}
        spikes = arrays.pop("spikes")
        return plain, arrays | (asdict(spikes) if spikes else {})

    @classmethod
    def from_state(cls, plain: dict[str, JsonValue], arrays: dict[str, Array]) -> Self:
        values: dict[str, Any] = dict(_Settings.model_validate(plain)) | arrays
        spikes = {f.name: values.pop(f.name) for f in fields(UsualSpikes) if f.name in values}
        return cls(**values, spikes=UsualSpikes(**spikes) if spikes else None)

    def check_layout(self, scans: list[Scan]) -> None:
        if len(scans) >= 3 and all(self._by_sample_number(scan) for scan in scans):
            self._check_width(max(len(scan.z) for scan in scans))
        spans = [self._positions(scan)[[0, -1]] for scan in scans if len(scan.z)]
        if len(spans) >= 3 and self.options.align != "start":
            low, high = np.median(spans, axis=0)
            inside = min(high, self.grid[-1]) - max(low, self.grid[0])
            if inside <= (0 if self.options.crop else 0.15 * max(high - low, np.ptp(self.grid))):
                raise ScanMismatchError(
                    f"The scans run from x = {low:g} to {high:g}, but the model's from "
                    f"{self.grid[0]:g} to {self.grid[-1]:g}; check the unit and origin of x."
                )

    def describe(self, x_unit: str) -> str:
        return (
            f"Scans are compared at {self.used.sum():,} points from x = {self.grid[0]:g} to "
            f"{f'{self.grid[-1]:g} {x_unit}'.strip()}"
            + (", and by their length" if self.lengths_vary else "")
            + "".join(f"; {step}" for step in _in_words(self.options))
            + "."
        )

    def placed(self, scan: Scan) -> tuple[Array, Array]:
        """The scan's own x and z, less the sensor's spikes and aligned, but not yet cropped or
        levelled."""
        x, masked, unmasked = self._despiked(scan)
        return x, masked if unmasked is None else unmasked

    def candidates(self, scan: Scan) -> tuple[Array, Array, Candidates | None]:
        """The scan's x, aligned, and its z, with any readings in it that look like spikes."""
        x, z = clean(self._positions(scan), scan.z, self.options)
        heights = steps.spike_heights(z) if self.options.despike else None
        # Levelling depends on where the scan lies, so the two take turns.
        for _ in range(_ALIGNING_ROUNDS if self.reference.size else 0):
            smooth = z if heights is None else np.where(heights, np.nan, z)
            x = x - self.step * steps.find_shift(self._on_grid(x, smooth), self.reference)
        if heights is None or not heights.any():
            return x, z, None
        return x, z, Candidates.along(x, heights, self.grid)

    def prepare(self, parts: Parts) -> Prepared:
        prepared = self._on_used_grid(parts)
        if self._reindexing is None:
            return prepared
        forward = self._reindexing.forward
        unmasked = {row: forward(vector[None])[0] for row, vector in prepared.unmasked.items()}
        return Prepared(forward(prepared.vectors), prepared.outside, unmasked=unmasked)

    def prepare_baseline(self, parts: Parts, progress: Progress) -> PreparedBaseline:
        if isinstance(parts, list) or not self.is_wide:
            return PreparedBaseline(Rows(self.prepare(parts).vectors, np.arange(len(parts))))
        # A wide table keeps its precision, and is not copied unless the recipe changes it.
        vectors = parts
        for rows in batches(*parts.shape):
            block = self.prepare(parts[rows]).vectors
            if vectors is parts and not np.array_equal(block, parts[rows], equal_nan=True):
                vectors = np.empty((len(parts), block.shape[1]), parts.dtype)
                if rows.start:
                    vectors[: rows.start] = parts[: rows.start]
            if vectors is not parts:
                vectors[rows] = block
        return PreparedBaseline(Rows(vectors, np.arange(len(parts))))

    def heights_at_x(self, vectors: Array) -> Array:
        """(parts, features) to (parts, len(x))."""
        on_grid = self._reindexing.backward(vectors) if self._reindexing else vectors
        return on_grid[:, : self.used.sum()]

    def heights(self, vectors: Array) -> Array:
        heights = np.full((len(vectors), len(self.grid)), np.nan)
        heights[:, self.used] = self.heights_at_x(vectors)
        return heights

    def lengths(self, vectors: Array) -> Array:
        """(parts,): how far each curve runs from the start of the grid."""
        if self.lengths_vary:
            return vectors[:, -1] / self.length_weight
        return np.full(len(vectors), self.grid[-1] - self.grid[0])

    def curves(self, vectors: Array) -> Array:
        past_end = self.grid - self.grid[0] > self.lengths(vectors)[:, None] + self.step / 2
        return np.where(past_end, np.nan, self.heights(vectors))

    def hidden_share(self, vectors: Array, weights: Array) -> Array:
        """Scattered dropouts hide little, since their neighbours tell much the same. One gap over
        the bead hides the very thing that is measured, though it may be no larger."""
        missing = np.isnan(vectors)
        hidden = (missing * weights).cumsum(axis=1)
        at_last_reading = np.maximum.accumulate(np.where(missing, 0, hidden), axis=1)
        return np.asarray((hidden - at_last_reading).max(axis=1))

    def place(self, vector: Array, point: int) -> list[float]:
        return [float(self.grid[point])]

    def extent(self, marked: Array, point: int) -> float:
        stretch = np.cumsum(~marked)
        return float(np.gradient(self.grid)[marked & (stretch == stretch[point])].sum())

    @property
    def _reindexing(self) -> Reindexing | None:
        return Reindexing(self.x, self.height_range) if self.height_range.size else None

    @cached_property
    def _leaves_tables_alone(self) -> bool:
        options = self.options
        stepless = options.level == options.align == "none" and not options.despike
        return stepless and not self.lengths_vary and np.array_equal(self.grid, self.sample_x)

    def _by_sample_number(self, scan: Scan) -> bool:
        return not self.lengths_vary and (scan.x is None or not self.has_positions)

    def _fill_the_grid(self, scans: list[Scan]) -> bool:
        """Whether they are the rows of a table, as a line's scans mostly are."""
        if not scans or any(len(scan.z) != len(self.grid) for scan in scans):
            return False
        positions = [scan.x for scan in scans if scan.x is not None]
        return not positions or bool((np.array(positions) == self.grid).all())

    def _check_width(self, width: int) -> None:
        if width != len(self.sample_x) and not self.lengths_vary:
            raise ScanMismatchError(f"Each part {self._other_count(width)}.")

    def _other_count(self, count: int) -> str:
        return (
            f"has {count} points, but the model was fitted on {len(self.sample_x)}; "
            "score scans of the same layout, or fit a model on these"
        )

    def _positions(self, scan: Scan) -> Array:
        if scan.x is not None and self.has_positions:
            return np.asarray(scan.x, dtype=np.float64)
        extra = len(scan.z) - len(self.sample_x)
        if extra <= 0:
            return self.sample_x[: len(scan.z)]
        return np.append(self.sample_x, self.sample_x[-1] + self.step * np.arange(1, extra + 1))

    def _on_used_grid(self, parts: Parts) -> Prepared:
        if isinstance(parts, list) and self._leaves_tables_alone and self._fill_the_grid(parts):
            parts = np.array([scan.z for scan in parts])
        if not isinstance(parts, list):
            self._check_width(parts.shape[1])
            if self._leaves_tables_alone:
                table = mask_no_readings(parts, self.options.builtin_codes, self.options.no_reading)
                vectors = table if self.used.all() else table[:, self.used]
                return Prepared(vectors, np.zeros(len(table)))
        scans = as_scans(parts)
        vectors = np.empty((len(scans), self.used.sum() + self.lengths_vary))
        outside, unmasked = np.zeros(len(scans)), {}
        for row, scan in enumerate(scans):
            if cause := self.mismatch(scan):
                raise ScanMismatchError(f"Part {scan.part_id or row + 1} {cause}.")
            x, masked, with_spikes = self._despiked(scan)
            vectors[row], outside[row] = self._vector(x, masked)
            if with_spikes is not None:
                unmasked[row] = self._vector(x, with_spikes)[0]
        return Prepared(vectors, outside, unmasked=unmasked)

    def _despiked(self, scan: Scan) -> tuple[Array, Array, Array | None]:
        """x; z without its stray spikes; and, if some of those are unusual, z with them."""
        x, z, found = self.candidates(scan)
        if found is None:
            return x, z, None
        stray = self.spikes.strays(found) if self.spikes else found
        masked = z.copy()
        masked[stray.readings] = np.nan
        if self.spikes is None or not len(odd := self.spikes.unusual(stray).readings):
            return x, masked, None
        unmasked = masked.copy()
        unmasked[odd] = z[odd]
        return x, masked, unmasked

    def _vector(self, x: Array, z: Array) -> tuple[Array, float]:
        if np.isnan(z).all():
            return np.full(self.used.sum() + self.lengths_vary, np.nan), 0.0
        heights = self._on_grid(x, z)
        beyond = (x < self.grid[0] - self.step) & ~np.isnan(z)
        if self.lengths_vary:
            end = min(x[-1], self.options.crop[1]) if self.options.crop else x[-1]
            readings = heights[~np.isnan(heights)]
            heights[self.grid > end] = readings[-1] if len(readings) else np.nan
            vector = np.append(heights[self.used], self.length_weight * (end - self.grid[0]))
        else:
            beyond |= (x > self.grid[-1] + self.step) & ~np.isnan(z)
            vector = heights[self.used]
        expected = self.options.crop or self.reference.size
        return vector, 0.0 if expected else beyond.sum() / (~np.isnan(z)).sum()

    def _on_grid(self, x: Array, z: Array) -> Array:
        if np.array_equal(x, self.grid[: len(x)]):
            heights = np.append(z, np.full(len(self.grid) - len(z), np.nan))
        else:
            x, z = steps.average_repeats(x, z) if self.averages_repeats else (x, z)
            heights = steps.resample(x, z, self.grid, self.max_gap)
        return steps.level(self.grid, heights, self.options.level)


def clean(x: Array, z: Array, options: RecipeOptions) -> tuple[Array, Array]:
    """The steps that need no grid: order by x, mask and align on the start."""
    z = mask_no_readings(z, options.builtin_codes, options.no_reading)
    if not (np.isfinite(x).all() and (x[1:] >= x[:-1]).all()):
        order = np.argsort(x, kind="stable")
        order = order[np.isfinite(x[order])]
        x, z = x[order], z[order]
    if options.align == "start" and not np.isnan(z).all():
        first = int(np.argmin(np.isnan(z)))
        x, z = x[first:] - x[first], z[first:]
    return x, z


def _in_words(options: RecipeOptions) -> list[str]:
    """The steps that are not at their defaults."""
    words = ["x is cropped to {:g} to {:g}".format(*options.crop)] if options.crop else []
    words += [
        said for (name, value), said in _STEP_WORDS.items() if getattr(options, name) == value
    ]
    if options.no_reading:
        words.append(f"{' or '.join(f'{code:.10g}' for code in options.no_reading)} is no reading")
    return words
