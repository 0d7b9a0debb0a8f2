"""The statistics that a part is judged on: their values, their limits, and the table of them.

Flags, storage, the API, exports and charts all read `STATISTICS`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, cast

import numpy as np
from pydantic import BaseModel, ConfigDict

from varisource.scans import Array, TagValue
from varisource.scoring.adjustment import Adjustment, likeliest
from varisource.scoring.severity import SeverityScale
from varisource.units import ALONG_THE_PATH, Units, dent_or_bump, in_channel, quantity
from varisource_schemas.charts import Scale

UNUSUAL_COORDINATES = "unusual coordinates"
_OUTSIDE_LIMIT = 0.2
_GUESSED = 0.5  # of a source's variance, in blur


@dataclass(frozen=True)
class Scores:
    coordinates: Array  # (parts, sources), NaN for a part that can't be scored
    blur: Array  # (parts, sources, sources): the covariance that dropouts add to them
    residual: Array  # (parts,): root mean square over the valid points
    standardised: Array  # (parts,): what that comes to for an ordinary, complete part
    local: Array  # (parts,): strength of the residual's most unusual place, likewise
    spots: Array  # (parts, any): its place, as in `Recipe.points`, and then its depth
    spot_sizes: Array  # (parts,): the longest width of a surface's spot, if it is beyond the limit
    holes: Array  # (parts,) bool: whether that spot lacks its readings, and so has no depth
    reach: Array  # (parts,): the most that far-out coordinates add to a height, if it has a spot
    straight: Array  # (parts, sources): each source, by linear projection
    missing: Array  # (parts,): share of points with no reading
    gap: Array  # (parts,): share of the variation that the largest gap hides
    outside: Array  # (parts,): share of readings beyond the baseline's range of x
    length: Array  # (parts,)
    bare: Array  # (parts,): share of the whole surface with no reading; NaN for profiles
    strays: Array  # (parts, 5): strength, place and height of what a surface's recipe set aside
    failures: Array  # (parts,): why the recipe gave no vector, or ""
    culprits: Array  # (parts,): by statistic, the channel that adds most to it, if there are any
    poses: Array  # (parts, 6) for surfaces, or (parts, 0)

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        columns = zip(*(vars(piece).values() for piece in pieces), strict=True)
        return cls(*map(np.concatenate, columns))

    def only(self, parts: Array | int) -> Self:
        return type(self)(*(values[parts] for values in vars(self).values()))

    @property
    def scored(self) -> Array:
        return np.asarray(~np.isnan(self.coordinates).any(axis=1))

    def guessed(self, variances: Array) -> Array:
        """(parts, sources) bool: the coordinates that the readings say next to nothing about."""
        return np.asarray(np.einsum("nii->ni", self.blur) > _GUESSED * variances)


class FlagLimits(BaseModel):
    """A part is flagged outside `length`, or above any other limit that is a single number.

    `sources` are the limits of each source's own chart, in the order of the model's sources.
    """

    model_config = ConfigDict(frozen=True)

    t2: float
    residual: float
    missing: float
    gap: float
    length: tuple[float, float] | None  # where curves vary in length
    sources: list[tuple[float, float]]
    centre: list[float]
    covariance: list[list[float]]
    local: float | None = None  # for the strength of the residual's most unusual place
    bare: float | None = None  # for the share of a whole surface with no reading
    strays: float | None = None  # for the strength of the readings that a surface's recipe drops
    straight: list[tuple[float, float]] = []  # low and high, in the order of the codes
    # T², `sources`, `centre` and `covariance` are of coordinates less these.
    accepted: list[Adjustment] = []
    # By statistic. Limits of model format 2 have none, and their severity is a multiple throughout.
    severities: dict[str, SeverityScale] = {}

    def t2_of(self, coordinates: Array, blur: Array | None = None) -> Array:
        return hotelling_t2(coordinates, np.array(self.centre), np.array(self.covariance), blur)


@dataclass(frozen=True)
class Flagged:
    """What a reason is worded from."""

    part: Scores  # of one part, so each value has one axis fewer
    tags: Mapping[str, TagValue]
    limits: FlagLimits
    sources: Sequence[int]  # their numbers, in the order of the coordinates
    units: Units
    homes: Sequence[str] = ()  # among channels, the one that each source moves most

    def channel(self, statistic: str) -> str:
        return str(cast(dict[str, str], self.part.culprits).get(statistic, ""))


@dataclass(frozen=True)
class Statistic:
    """`name` is that of its values in `Scores`, its limit in `FlagLimits`, and its column."""

    name: str
    label: str
    reason: Callable[[Flagged], str]
    ratio: Callable[[Scores, FlagLimits], Array] | None = None  # unless it is value over limit
    implied_by: str | None = None  # a statistic whose reason makes this one's needless
    stored: bool = False  # as a column, a field of a score, and a chart with its limit
    unit: Literal["", "scan", "share"] = ""
    scale: Scale | None = None  # on which it is nearly normal, if it has series and textbook charts

    def unit_given(self, scan_unit: str) -> str:
        return scan_unit if self.unit == "scan" else self.unit

    def multiple_of_limit(self, scores: Scores, limits: FlagLimits) -> Array:
        """(parts,), on a linear scale. It is 0 or NaN where there is no limit or no value."""
        if self.ratio:
            return self.ratio(scores, limits)
        return np.asarray(getattr(scores, self.name) / (getattr(limits, self.name) or np.inf))


def source_name(number: int) -> str:
    return f"source_{number}"


def adjusted_name(number: int) -> str:
    return f"adjusted_{number}"


def coordinates_cause(source: int, sigmas: float) -> str:
    return f"{UNUSUAL_COORDINATES}, most on source {source} ({sigmas:+.1f}σ)"


def hotelling_t2(
    coordinates: Array, centre: Array, covariance: Array, blur: Array | None = None
) -> Array:
    """`blur` (parts, sources, sources) is added to the covariance, part by part."""
    sigmas = np.sqrt(covariance.diagonal())  # the sources' units may be far apart
    offsets, scale = (coordinates - centre) / sigmas, np.outer(sigmas, sigmas)
    weighed = offsets @ np.linalg.inv(covariance / scale)
    if blur is not None and (unsure := blur[:, 0, 0] != 0).any():
        widened = (covariance + blur[unsure]) / scale
        weighed[unsure] = np.linalg.solve(widened, offsets[unsure, :, None])[..., 0]
    return np.asarray(np.einsum("np,np->n", weighed, offsets))


def _t2_ratio(scores: Scores, limits: FlagLimits) -> Array:
    return np.asarray(np.sqrt(limits.t2_of(scores.coordinates, scores.blur) / limits.t2))


def _t2_reason(case: Flagged) -> str:
    limits = case.limits
    sigmas = (case.part.coordinates - limits.centre) / np.sqrt(np.diag(limits.covariance))
    doubts = 1 + np.diag(case.part.blur) / np.diag(limits.covariance)
    furthest = int((sigmas**2 / doubts).argmax())
    cause = coordinates_cause(case.sources[furthest], sigmas[furthest])
    cause += in_channel(case.homes[furthest] if case.homes else "")
    for each in limits.accepted:
        given = case.part.coordinates + each.weights([case.tags]) @ each.offsets
        (other,) = likeliest(given - limits.centre, each.choices(), limits.covariance)
        if each.values and limits.t2_of(given - each.choices()[other]) < limits.t2:
            return f"{cause}, so that it looks like {each.tag} {each.values[other]}"
    return cause


def _length_ratio(scores: Scores, limits: FlagLimits) -> Array:
    """Length has its own limits, because no coordinate can follow a curve past the grid's end."""
    if limits.length is None:
        return np.zeros(len(scores.length))
    low, high = limits.length
    return np.asarray(np.abs(2 * scores.length - low - high) / max(high - low, 1e-9 * abs(high)))


def _length_reason(case: Flagged) -> str:
    assert case.limits.length
    length, low, high = (
        quantity(each, "", 4) for each in (float(case.part.length), *case.limits.length)
    )
    where = in_channel(case.channel("length"))
    return f"a length of {length}{where}, where {low} to {high} is usual"


def _missing_reason(case: Flagged) -> str:
    if lost := case.channel("lost"):
        return lost
    if channel := case.channel("missing"):
        return f"{case.part.missing:.0%} of the scan is missing, most{in_channel(channel)}"
    return f"{case.part.missing:.0%} of the scan is missing"


def _gap_reason(case: Flagged) -> str:
    where = in_channel(case.channel("gap"))
    return case.channel("lost") or f"one gap hides {case.part.gap:.0%} of what varies{where}"


def _projection_ratio(scores: Scores, limits: FlagLimits) -> Array:
    """It is 0 within the limits, where it says nothing of a part."""
    if not limits.straight:
        return np.zeros(len(scores.straight))
    low, high = np.array(limits.straight).T
    # Never so narrow that rounding alone could pass them.
    width = np.maximum(high - low, 1e-6 + 1e-9 * np.abs(high))
    ratios = (np.abs(2 * scores.straight.T - (low + high)[:, None]) / width[:, None]).max(axis=0)
    return np.where(ratios > 1, ratios, 0)


def _spot(spot: Array, units: Units, size: float = np.nan, is_hole: bool = False) -> str:
    *place, depth = spot.tolist()
    if channel := units.channel_at(place):
        return _spot(spot[[0, -1]], units.of(channel)) + in_channel(channel)
    if np.isnan(place[0]):
        return f"readings {quantity(abs(depth), units.z)} too {'low' if depth < 0 else 'high'}"
    what = dent_or_bump(depth, quantity(abs(depth), units.z), units)
    if not np.isnan(size):
        what = f"{'a hole' if is_hole else f'{what} and'} {quantity(size, units.x)} wide"
    if units.x == ALONG_THE_PATH:
        return f"{what} at {quantity(place[0], units.x, 3)}"
    return f"{what} at " + ", ".join(
        f"{axis} = {quantity(at, '', 3)}" if abs(at) < 100 else f"{axis} = {at:.0f}"
        for axis, at in zip("xyz", place, strict=False)
    )


STATISTICS = (
    Statistic("t2", "T²", _t2_reason, _t2_ratio, stored=True, scale="cube_root"),
    Statistic(
        "residual",
        "residual",
        lambda case: (
            "a shape that the sources don't explain" + in_channel(case.channel("residual"))
        ),
        lambda scores, limits: scores.standardised / limits.residual,
        stored=True,
        unit="scan",
        scale="log",
    ),
    Statistic(
        "local",
        "local residual",
        lambda case: _spot(
            case.part.spots, case.units, float(case.part.spot_sizes), bool(case.part.holes)
        ),
        stored=True,
        scale="log",
    ),
    Statistic(
        "missing",
        "missing",
        _missing_reason,
        implied_by="bare",
        stored=True,
        unit="share",
    ),
    Statistic(
        "bare", "bare surface", lambda case: f"{case.part.bare:.0%} of the surface is missing"
    ),
    Statistic("gap", "largest gap", _gap_reason),
    Statistic(
        "outside",
        "outside the grid",
        lambda case: (
            f"{case.part.outside:.0%} of its readings{in_channel(case.channel('outside'))} lie "
            "outside the baseline's range of x"
        ),
        lambda scores, limits: scores.outside / _OUTSIDE_LIMIT,
    ),
    Statistic("length", "length", _length_reason, _length_ratio),
    Statistic(
        "strays",
        "stray readings",
        lambda case: (
            f"stray readings unlike the baseline's: {_spot(case.part.strays[1:], case.units)}"
        ),
        lambda scores, limits: scores.strays[:, 0] / (limits.strays or np.inf),
    ),
    Statistic(
        "straight",
        "linear projection",
        lambda case: (
            "a shape far outside the baseline's range" + in_channel(case.channel("residual"))
        ),
        _projection_ratio,
        implied_by="t2",
    ),
)
STORED = {each.name: each for each in STATISTICS if each.stored}
CHARTED = {name: each for name, each in STORED.items() if each.scale}
