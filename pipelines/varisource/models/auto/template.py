"""The decoder that moves a template. It trains in PyTorch, and scores in NumPy.

Each point u of the template goes to x = u + Σ cₖ Dₖ(u), at the height T(u) + Σ cₖ Hₖ(u) + g(c)(u).
A shift or a stretch is then exact however far it goes, also where no part of the baseline went.
Positions are counted in samples of the scan. Each channel has a template, and all share the codes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Protocol

import numpy as np

from varisource.models.arrays import (
    AnyArray,
    batches,
    columns,
    integers,
    kind_of,
    namespace,
    repeat,
    running_max,
)
from varisource.models.base import mean_square
from varisource.scans import Array

if TYPE_CHECKING:
    from torch import Tensor

KNOTS = 49
MARGIN = 0.15  # of the scan, on each side: what a shift brings into view
_FADE_SIGMAS = 4.0  # g is a polynomial of codes that level off about here
_MOST_SQUEEZE = 0.1
_SETTLED = 0.1  # a step's gain, as a share of the misfit
_LONGEST_STEP = 3.0  # standard deviations


def interpolate(curves: "Tensor", at: "Tensor") -> "Tensor":
    """`curves` (parts, samples) at the fractional samples `at`, exactly for a parabola."""
    return _spline(_coefficients(curves), at)[0]  # type: ignore[no-any-return]


def positions(n_points: int, count: int, like: AnyArray, margin: float = MARGIN) -> AnyArray:
    """`count` even places over a scan of `n_points` and its margins."""
    ends = -margin * (n_points - 1), (1 + margin) * (n_points - 1)
    return namespace(like).linspace(*ends, count, **kind_of(like))


def hats(n_points: int, places: AnyArray) -> AnyArray:
    """(knots, places): linear interpolation from the knots of a scan of `n_points`."""
    knots = positions(n_points, KNOTS, places)
    return (1 - abs(places - knots[:, None]) / (knots[1] - knots[0])).clip(min=0)


def terms(codes: AnyArray, factors: AnyArray) -> AnyArray:
    """(parts, terms): 1, the codes, and the products that `factors` (products, 3) lists."""
    faded = _faded(codes)
    return namespace(codes).concat([faded[:, -1:], codes, faded[:, factors].prod(2)], axis=1)


def terms_and_slopes(codes: AnyArray, factors: AnyArray) -> AnyArray:
    """(1 + sources, parts, terms): the terms, and then their slopes along each code."""
    xp, faded, linear = namespace(codes), _faded(codes), 1 + codes.shape[1]
    found = xp.zeros((linear, len(codes), linear + len(factors)), **kind_of(codes))
    found[:, :, :linear] = xp.eye(linear, **kind_of(codes))[:, None]
    a, b, c = columns(faded, factors.T).swapaxes(0, 1)
    da, db, dc = (
        factors.T[:, None, None] == xp.arange(linear - 1, device=codes.device)[:, None, None]
    )
    paces = (1 - faded.T[:-1, :, None] ** 2) / _FADE_SIGMAS
    found[0, :, 1:linear], found[0, :, linear:] = codes, a * b * c
    found[1:, :, linear:] = (da * (b * c) + a * (db * c + dc * b)) * paces
    return found


class Decoder(Protocol):
    """What projection needs."""

    @property
    def n_points(self) -> int: ...

    @property
    def widest(self) -> int:
        """The most points that it works on at once."""

    def __call__(self, codes: AnyArray) -> AnyArray: ...

    def with_tangents(self, codes: AnyArray) -> tuple[AnyArray, AnyArray]: ...


@dataclass(frozen=True)
class Template:
    """Standardised codes (parts, sources) to scans (parts, points)."""

    n_points: int
    heights: AnyArray  # (terms, places): T, then each H, then the fields of g
    moves: AnyArray  # (sources, knots): each D
    factors: AnyArray  # (products, 3): the codes in each term of g; one past the last stands for 1

    @cached_property
    def places(self) -> AnyArray:
        return positions(self.n_points, self.heights.shape[1], self.heights)

    @cached_property
    def inside(self) -> AnyArray:
        return (self.places >= 0) & (self.places <= self.n_points - 1)

    @cached_property
    def spread(self) -> AnyArray:
        return hats(self.n_points, self.places)

    @cached_property
    def displacements(self) -> AnyArray:
        return self.moves @ self.spread

    def __call__(self, codes: AnyArray) -> AnyArray:
        return _spline(terms(codes, self.factors) @ self._fields, self._origins(codes)[0])[0]

    def curves(self, codes: AnyArray) -> AnyArray:
        """(parts, places): the parts before they are moved."""
        return terms(codes, self.factors) @ self.heights

    def with_tangents(self, codes: AnyArray) -> tuple[AnyArray, AnyArray]:
        """The scans, and their derivatives (parts, sources, points)."""
        origins, density = self._origins(codes)
        fields = terms_and_slopes(codes, self.factors) @ self._fields
        scans, slopes, nearest, flat = _spline(fields[0], origins)
        slopes *= density
        tangents = columns(fields[1:].reshape(codes.shape[1], -1), flat + 1)
        moved = columns(self.displacements, nearest)
        moved *= slopes
        tangents -= moved
        return scans, tangents.swapaxes(0, 1)

    @cached_property
    def _fields(self) -> AnyArray:
        return _coefficients(self.heights)

    @cached_property
    def _grids(self) -> tuple[AnyArray, AnyArray, AnyArray]:
        """The samples, and the knots both in samples and in places."""
        n_points, like = self.n_points, self.heights
        in_places = positions(len(self.places), KNOTS, like, 0)
        return positions(n_points, n_points, like, 0), positions(n_points, KNOTS, like), in_places

    def _origins(self, codes: AnyArray) -> tuple[AnyArray, AnyArray]:
        """(parts, points): the place that each sample comes from, and the places per sample."""
        xp, (samples, knots, in_places) = namespace(codes), self._grids
        # A knot that would overtake the next one pushes it along.
        moved = running_max((1 - _MOST_SQUEEZE) * knots + codes @ self.moves)
        moved = moved + _MOST_SQUEEZE * knots
        firsts = integers(xp.fmin(xp.ceil(moved), samples[-1:] + 1))
        firsts[:, 0], firsts[:, -1] = 0, self.n_points
        counts = firsts[:, 1:] - firsts[:, :-1]
        densities = in_places[1] / (moved[:, 1:] - moved[:, :-1]).clip(min=1e-6)
        density = repeat(densities, counts, self.n_points)
        origins = repeat(in_places[:-1] - densities * moved[:, :-1], counts, self.n_points)
        origins += density * samples
        return origins, density


@dataclass(frozen=True)
class Templates:
    """One for each channel, with the same `factors`. A profile is one channel."""

    members: Sequence[Template]

    @cached_property
    def n_points(self) -> int:
        return sum(each.n_points for each in self.members)

    @cached_property
    def widest(self) -> int:
        return max(each.n_points for each in self.members)

    @property
    def factors(self) -> AnyArray:
        return self.members[0].factors

    def __call__(self, codes: AnyArray) -> AnyArray:
        return joined([each(codes) for each in self.members])

    def with_tangents(self, codes: AnyArray) -> tuple[AnyArray, AnyArray]:
        scans, tangents = zip(*(each.with_tangents(codes) for each in self.members), strict=True)
        return joined(scans), joined(tangents)

    def each_with(self, scans: AnyArray) -> list[tuple[Template, AnyArray]]:
        pieces = split(scans, [each.n_points for each in self.members])
        return list(zip(self.members, pieces, strict=True))


def joined(channels: Sequence[AnyArray]) -> AnyArray:
    return namespace(channels[0]).concat(list(channels), axis=-1) if channels[1:] else channels[0]


def split(scans: AnyArray, widths: Sequence[int]) -> list[AnyArray]:
    return [scans[..., start:end] for start, end in pairwise([0, *accumulate(widths)])]


def step_towards(template: Decoder, scans: AnyArray, codes: AnyArray) -> tuple[AnyArray, ...]:
    """The Gauss–Newton step of the codes on the valid points, and the residuals that it is
    expected to leave. Then (parts, 1) their sum of squares before it, and its expected gain."""
    xp = namespace(codes)
    rebuilt, tangents = template.with_tangents(codes)
    residuals = valid = (scans - rebuilt)[:, None]
    if xp.isnan(residuals.sum()):
        tangents, valid = tangents * xp.isfinite(residuals), xp.nan_to_num(residuals)
    misfits, curvature, gradient = valid @ valid.mT, tangents @ tangents.mT, tangents @ valid.mT
    # A faint pull to the middle settles a source that the valid points say nothing about.
    pull = misfits * (0.01 / template.n_points) + xp.finfo(codes.dtype).tiny
    curvature += xp.eye(codes.shape[1], **kind_of(codes)) * (pull + 1e-6 * curvature)
    step = xp.linalg.solve(curvature, gradient - pull * codes[:, :, None]).mT
    residuals -= step @ tangents
    return step[:, 0], residuals[:, 0], misfits[:, 0], (step @ gradient)[:, 0]


def project(
    template: Decoder, scans: AnyArray, codes: AnyArray, steps: int, enough: float = _SETTLED
) -> tuple[AnyArray, AnyArray]:
    """Damped Gauss–Newton steps to the nearest shape: its codes, and the residuals that it leaves.

    A part stops as soon as its step gains less than the share `enough` of what is left.
    """
    xp = namespace(codes)
    codes, found, move = codes + 0, xp.empty_like(scans), xp.zeros_like(codes)
    best = xp.full_like(codes[:, :1], xp.inf)
    todo = xp.arange(len(codes), device=codes.device)
    for _ in range(steps):
        unsettled = [todo[:0]]
        for rows in (todo[batch] for batch in batches(len(todo), scans, template.widest)):
            trial = codes[rows] + move[rows]
            step, found[rows], misfits, gain = step_towards(template, scans[rows], trial)
            better = misfits <= best[rows]
            settled = better & (gain < enough * misfits)
            codes[rows] = xp.where(better, trial + settled * step, codes[rows])
            best[rows] = xp.fmin(misfits, best[rows])
            length = xp.sqrt((step * step).sum(1))[:, None] / _LONGEST_STEP
            move[rows] = xp.where(better, step / length.clip(min=1), move[rows] / 3)
            unsettled.append(rows[~settled[:, 0]])
        if not len(todo := xp.concat(unsettled)):
            return codes, found
    for rows in (todo[batch] for batch in batches(len(todo), scans, template.widest)):
        found[rows] = scans[rows] - template(codes[rows])
    return codes, found


def project_again(
    template: Decoder,
    scans: Array,
    found: tuple[Array, Array],
    doubtful_misfit: float,
    start_of: Callable[[Array], Array],
    steps: int,
    enough: float = _SETTLED,
) -> tuple[Array, Array]:
    """The codes and residuals that were `found`, bettered from a second start where they fit
    badly. `start_of` gives that for some rows of the `scans`."""
    codes, residuals = found
    misfits = mean_square(residuals)
    if len(again := np.flatnonzero(misfits > doubtful_misfit)):
        other, left = project(template, scans[again], start_of(again), steps, enough)
        # Only a clear gain counts, so that rounding can't flip the choice.
        better = mean_square(left) < 0.98 * misfits[again]
        codes[again[better]], residuals[again[better]] = other[better], left[better]
    return codes, residuals


def _faded(codes: AnyArray) -> AnyArray:
    xp = namespace(codes)
    return xp.concat([xp.tanh(codes / _FADE_SIGMAS), xp.ones_like(codes[:, :1])], axis=1)


def _coefficients(curves: AnyArray) -> AnyArray:
    """Of the quadratic B-splines that nearly pass through `curves`, with one more at each end."""
    inner = 1.25 * curves[:, 1:-1] - (curves[:, :-2] + curves[:, 2:]) / 8
    first, last = curves[:, :1], curves[:, -1:]
    ends = 2 * first - inner[:, :1], 2 * last - inner[:, -1:]
    return namespace(curves).concat([ends[0], first, inner, last, ends[1]], axis=1)


def _spline(coefficients: AnyArray, at: AnyArray) -> tuple[AnyArray, ...]:
    """Values and slopes, with the nearest samples: in their row, and in all the rows together."""
    xp, (count, width) = namespace(at), coefficients.shape
    at = at.clip(0, width - 3) + 0.5
    nearest = integers(at)
    at -= nearest
    flat = nearest + xp.arange(0, count * width, width, device=at.device)[:, None]
    before, middle, after = (columns(coefficients.ravel()[tap:], flat) for tap in range(3))
    # In place, since this is most of the time that scoring takes.
    after -= middle
    rise = middle - before
    after -= rise
    after *= at
    after += rise  # the slope
    rise += after
    rise *= at
    rise += before
    rise += middle
    rise *= 0.5
    return rise, after, nearest, flat
