"""What a fitted model says about each of its sources."""

from collections.abc import Sequence
from typing import Protocol, Self

from pydantic import BaseModel, ConfigDict

from varisource.prepare.recipe import Recipe
from varisource.scans import Array, Scan
from varisource.sources.readouts import Readout
from varisource_schemas.steering import PlainMovement, Steering

STABLE_ENOUGH = 0.95
ARC_LENGTH = "arc length"


class Source(BaseModel):
    model_config = ConfigDict(frozen=True)

    number: int
    name: str
    share: float  # of the baseline's variation; the sources and the residual add up to 1
    sigma: float  # standard deviation of the coordinate
    span: tuple[float, float]  # the baseline's lowest and highest coordinate
    readouts: list[Readout]  # per sigma
    distinctness: float  # 1 where no mix of the other sources can imitate its effect, 0 at worst
    stability: float | None  # how far the scans rule out other separations; None if not measured
    confused_with: int | None  # the source that it can't be told from
    # The kind of read-out that the coordinate is the amount of. In format 2 it is the arc length.
    movement: str = ARC_LENGTH
    channel: str = ""  # the one on which that amount is measured
    steering: Steering | None = None  # the tag that it follows
    pinned_to: PlainMovement | None = None

    @property
    def uncertain(self) -> bool:
        return self.stability is not None and self.stability < STABLE_ENOUGH


class WithSources(Protocol):
    """As much of a `VariationModel` as matching and numbering its sources need."""

    recipe_: Recipe
    sources_: list[Source]

    def mismatch(self, scan: Scan) -> str | None: ...

    def transform(self, X: Sequence[Scan]) -> Array: ...

    def decode(self, V: Array) -> Array: ...

    def with_sources(self, sources: Sequence[Source], factors: Array) -> Self: ...
