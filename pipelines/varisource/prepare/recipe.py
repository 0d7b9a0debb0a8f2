"""How a scan becomes a vector: decided on the baseline, then frozen into the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol, Self, TypeAlias

from pydantic import JsonValue

from varisource.numerics.batching import Rows
from varisource.prepare.inputs import Parts
from varisource.progress import Progress
from varisource.scans import Array, Scan
from varisource.units import Units
from varisource_schemas.recipe import RecipeOptions

RecipeKind: TypeAlias = Literal["profile", "channels", "surface"]


@dataclass(frozen=True)
class Prepared:
    vectors: Array  # (parts, features), NaN where there is no reading
    outside: Array  # (parts,): share of each scan's readings that the grid has no place for
    poses: Array | None = None  # (parts, 6) for surfaces, NaN for one that didn't register
    failures: Mapping[int, str] = field(default_factory=dict)  # by row: why its vector is all NaN
    bare: Array | None = None  # (parts,): share of a whole surface, walls too, with no reading
    strays: Array | None = None  # (parts, 5) for surfaces, as `StraySearch.measure` gives them
    # By row, where a masked spike is unlike the baseline's: the vector with that spike left in.
    unmasked: Mapping[int, Array] = field(default_factory=dict)
    viewpoints: Array | None = None  # (parts, 3) for surfaces: the sensor, in the samples' frame
    coverage: Array | None = None  # (parts, features) for surfaces: the readings behind each value
    outside_by_channel: Array | None = None  # (channels, parts); `outside` is the largest


@dataclass(frozen=True)
class PreparedBaseline:
    vectors: Rows
    failures: Mapping[int, str] = field(default_factory=dict)
    bare: Array | None = None
    strays: Array | None = None
    viewpoints: Array | None = None
    coverage: Rows | None = None
    poses: Array | None = None


class Recipe(Protocol):
    """A vector is what methods learn from, and a shape is what people see: a value at each point.

    A layer that has an algorithm of its own for each kind of scan keeps a table of them by `kind`.
    """

    kind: ClassVar[RecipeKind]
    share_of_fit: ClassVar[float]  # of a fit's time, for preparing the baseline

    @property
    def options(self) -> RecipeOptions: ...

    @property
    def channels(self) -> Mapping[str, "Recipe"]:
        """Each one's own recipe, if the scans have channels."""

    @property
    def points(self) -> Array:
        """Where a shape's values lie: (points,) of x, (points, 2) on channels, or (points, 3)."""

    @property
    def x(self) -> Array:
        """The positions of a vector's heights, or none if they have no order to make use of."""

    @property
    def n_readings(self) -> int: ...

    @property
    def is_wide(self) -> bool:
        """Whether the vectors are too long to be held or fitted whole."""

    @property
    def lengths_vary(self) -> bool: ...

    def units(self, unit: str, x_unit: str | None) -> Units:
        """Those of results, given those that the user stated."""

    def describe(self, x_unit: str) -> str: ...

    def mismatch(self, scan: Scan) -> str | None:
        """Why this scan is of another kind or layout than the baseline, if it is."""

    def check_layout(self, scans: list[Scan]) -> None:
        """Refuse scans that, as a whole, are of another layout. One odd scan is only flagged."""

    def prepare(self, parts: Parts) -> Prepared: ...

    def prepare_baseline(self, parts: Parts, progress: Progress) -> PreparedBaseline:
        """What is wide is not held in memory a second time."""

    def heights(self, vectors: Array) -> Array:
        """(parts, features) to shapes (parts, points)."""

    def curves(self, vectors: Array) -> Array:
        """As `heights`, with NaN where a part has ended."""

    def lengths(self, vectors: Array) -> Array:
        """(parts,)."""

    def hidden_share(self, vectors: Array, weights: Array) -> Array:
        """(parts,): the share of `weights` (features,) that the largest gap hides."""

    def place(self, vector: Array, point: int) -> list[float]:
        """Where a point lies on this part."""

    def extent(self, marked: Array, point: int) -> float:
        """How wide the patch of `marked` (points,) is around this point."""

    def state(self) -> tuple[dict[str, JsonValue], dict[str, Array]]: ...

    @classmethod
    def from_state(cls, plain: dict[str, JsonValue], arrays: dict[str, Array]) -> Self: ...
