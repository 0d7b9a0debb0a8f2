"""Which surfaces hold a part in place while it is compared with others.

A best fit goes by whatever is steepest, so it follows a rib that shifts and reports the rest of
the part as moving. The datum is instead the largest area that moves as one body: each patch of the
surface has a vote by its area, for every way of placing the parts that leaves it still.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from varisource.errors import FitError
from varisource.prepare.surfaces import sites
from varisource.prepare.surfaces.geometry import motion, rotations, some
from varisource.prepare.surfaces.outline import BAND, Outline
from varisource.prepare.surfaces.reference import Reference, jacobian
from varisource.prepare.surfaces.registration import FINE_POINTS
from varisource.prepare.surfaces.sampling import Sampler
from varisource.scans import Array
from varisource_schemas.recipe import Region

_PATCHES, _PATCH_POINTS = 250, 25
_STARTS, _ROUNDS = 24, 12
_OFF_DATUM = 1e-4  # the rest still settles what the datum leaves free
_OUTLINE_NOISE = 0.1  # steps, at least
_OUTLINE_GAIN = 20.0  # enough for it to overrule features that all move a little
_CHANCE = 0.3  # of the noise's variance: a patch may seem to move by so much
_SHARPNESS = 3  # the readings of a patch move together, so a little movement costs it much weight
_WORTH_FITTING = 0.05  # what the outline must add to the surface's hold on some movement
_FEWEST_POINTS = 10


@dataclass(frozen=True, eq=False)
class _Patches:
    """With r as `jacobian` gives it, `sums` (patches, parts, free + 1, free + 1) of r rᵀ."""

    sums: Array
    counts: Array  # (patches,): of the readings
    areas: Array  # (patches,)

    def fit(self, weights: Array) -> Array:
        """(..., parts, free + 1): the small motions that suit each weighting (..., patches) of
        the readings, with a 1 after each."""
        return _solved(np.tensordot(weights, self.sums, 1))

    def variances(self, motions: Array) -> Array:
        """(..., patches): of the readings, after those motions."""
        products = motions[..., None] * motions[..., None, :]
        squares = np.tensordot(products, self.sums, ([-3, -2, -1], [1, 2, 3]))
        return np.asarray(squares.clip(0) / self.counts)

    def stillness(self, motions: Array, noise: Array, slack: Array) -> Array:
        """(..., patches): 1 if a patch varies only by its `noise`, a half if by `slack` more."""
        return np.asarray(slack / (slack + (self.variances(motions) - noise).clip(0)))

    def noise(self) -> Array:
        """(patches,): the variance that no motion of the patch alone removes."""
        own = _solved(self.sums)
        return np.asarray(np.einsum("pni,pnij,pnj->p", own, self.sums, own).clip(0) / self.counts)


def with_datum(
    reference: Reference, parts: list[Array], by_outline: bool, regions: Sequence[Region] = ()
) -> tuple[Reference, Array]:
    """The reference weighted by its datum, and the small motions (parts, 4, 4) that lay the
    `parts`, which are registered already, on that."""
    free = reference.free
    surface = Sampler(reference.points, reference.normals, np.empty(0), reference.step, True, 0.0)
    parts = [some(part, FINE_POINTS) for part in parts]
    nearest, errors = zip(*map(reference.locate, parts), strict=True)
    matches, rows = _surface_rows(reference, parts, nearest, errors, free)
    patch = _patch_of(reference)
    patches = _summed([patch[each] for each in matches], rows, np.bincount(patch))
    noise, count = patches.noise(), len(patches.areas)
    # Where all of a part varies, as when it bows, rigid means no worse than most.
    usual = np.median(patches.variances(patches.fit(np.ones(count))) - noise)
    slack = _CHANCE * noise + max(usual, 0) / 2 + (reference.step / 100) ** 2
    outline = None
    if by_outline:
        outline, edges = _on_outline(reference, parts, nearest, free)
        own = np.median(edges.variances(edges.fit(np.ones(len(edges.areas)))))
        noise = np.append(noise, np.full(len(edges.areas), own))
        slack = np.append(slack, noise[count:] / 2 + (_OUTLINE_NOISE * reference.step) ** 2)
        patches = _Patches(*map(np.concatenate, zip(*map(_tables, (patches, edges)), strict=True)))

    if regions:
        share = _inside(regions, reference.points, _FEWEST_POINTS)
        chosen = np.bincount(patch, share) / np.bincount(patch)
        if outline:
            chosen = np.append(chosen, _inside(regions, outline.points, 0))
        motions, held = patches.fit((chosen + _OFF_DATUM) / slack), chosen[count:]
    else:
        motions, gain = _consensus(patches, noise, slack, count)
        still = patches.stillness(motions, noise, slack)
        still = np.minimum(still / np.median(still[:count]), 1) ** _SHARPNESS
        share, held = still[patch], gain * still[count:]

    variance = _point_variances(surface, matches, rows, motions)
    floor = np.median(variance) + (reference.step / 100) ** 2
    weights = np.minimum(2 * floor / (variance + floor), 1.5) * (share + _OFF_DATUM)
    if outline:
        spread = (slack / patches.stillness(motions, noise, slack) + noise / 2)[count:]
        outline = replace(outline, weights=floor / spread * (held + _OFF_DATUM))
        if not _adds(patches, np.bincount(patch, weights) / np.bincount(patch), outline.weights):
            outline = None
    change = np.zeros((len(parts), 6))
    change[:, free] = motions[:, :-1]
    turns = rotations(change[:, :3] / reference.size)
    shifts = reference.centre + change[:, 3:] - turns @ reference.centre
    return replace(reference, weights=weights, outline=outline), motion(turns, shifts)


def _consensus(patches: _Patches, noise: Array, slack: Array, count: int) -> tuple[Array, float]:
    """The motions that leave the most area still, and how many readings a segment of the outline
    counted for. They are sought from the best fit, from patches that it moves, and from the
    outline, which follows the first `count` patches."""
    order = np.arange(len(noise))
    moving = patches.stillness(patches.fit((order < count) / slack), noise, slack) < 0.4
    seeds = some(np.flatnonzero(moving[:count]), _STARTS)
    chosen = np.vstack([order < count, order == seeds[:, None], order >= count, order >= count])
    weights = chosen + _OFF_DATUM * (order < count) * slack.min() / slack
    gains = np.ones_like(weights)
    gains[-1, count:] = _OUTLINE_GAIN
    for _ in range(_ROUNDS):
        motions = patches.fit(weights)
        still = patches.stillness(motions, noise, slack)
        weights = gains * still**3 / (noise + slack)
    votes = still @ patches.areas
    best = np.argmax(votes >= 0.99 * votes.max())
    return motions[best], float(gains[best, -1])


def _surface_rows(
    reference: Reference,
    parts: list[Array],
    nearest: Sequence[Array],
    errors: Sequence[Array],
    free: slice,
) -> tuple[list[Array], list[Array]]:
    """For the readings on each part: their matches, and their rows of the Jacobian, with errors
    counted from the mean part."""
    on = [np.abs(each) < reference.tolerance for each in errors]
    matches = [each[kept] for each, kept in zip(nearest, on, strict=True)]
    every, size = np.concatenate(matches), len(reference.points)
    total = np.bincount(every, np.concatenate(errors)[np.concatenate(on)], size)
    mean = total / (np.bincount(every, minlength=size) + 1)
    rows = []
    for part, match, error, kept in zip(parts, matches, errors, on, strict=True):
        arms = (part[kept] - reference.centre) / reference.size
        rows.append(jacobian(arms.T, reference.normals[match].T, error[kept] - mean[match], free))
    return matches, rows


def _patch_of(reference: Reference) -> Array:
    """(points,): the number of each one's patch."""
    few = some(reference.points, 3000)
    side = reference.step * np.sqrt(max(len(reference.points) / _PATCHES, _PATCH_POINTS))
    middles = few[sites.spread(few, np.zeros(len(few)), 0.7 * side)]
    return np.asarray(KDTree(middles).query(reference.points)[1])


def _summed(patch: list[Array], rows: list[Array], areas: Array) -> _Patches:
    sums = []
    for own, row in zip(patch, rows, strict=True):
        members = np.ones(len(own)), own, np.arange(len(own) + 1)
        products = (row.T[:, None] * row.T[..., None]).reshape(len(own), len(row) ** 2)
        total = csr_array(members, (len(own), len(areas))).T @ products
        sums.append(total.reshape(-1, len(row), len(row)))
    counts = np.bincount(np.concatenate(patch), minlength=len(areas)).clip(1)
    return _Patches(np.stack(sums, axis=1), counts, areas)


def _on_outline(
    reference: Reference,
    parts: list[Array],
    nearest: Sequence[Array],
    free: slice,
) -> tuple[Outline, _Patches]:
    """The outline where the parts usually end, and a patch for each segment. Together they count
    for the face that they bound, whose own readings can't tell a slide."""
    outline = Outline.around(reference.points, reference.step)
    overhangs = np.array([outline.overhangs(*each) for each in zip(parts, nearest, strict=True)])
    usual = np.nan_to_num(np.quantile(overhangs, 0.5, axis=0, method="higher"), neginf=0)
    outline = replace(outline, points=outline.points + usual[:, None] * outline.directions)
    arms = (outline.points - reference.centre) / reference.size
    seen = [np.flatnonzero(np.abs(each) < 2 * reference.tolerance) for each in overhangs - usual]
    rows = [
        jacobian(arms[own].T, outline.directions[own].T, errors[own], free)
        for own, errors in zip(seen, overhangs - usual, strict=True)
    ]
    band = np.bincount(outline.segment + 1, minlength=len(arms) + 1)[1:]
    return outline, _summed(seen, rows, band * np.sqrt(len(reference.points)) / (4 * BAND))


def _point_variances(
    surface: Sampler, matches: list[Array], rows: list[Array], motions: Array
) -> Array:
    left = np.concatenate([by @ row for by, row in zip(motions, rows, strict=True)])
    count, squares = (
        surface.kernel @ np.bincount(np.concatenate(matches), term, len(surface.sites))
        for term in (None, left**2)
    )
    return np.asarray((squares + np.mean(left**2)) / (count + 1))


def _adds(patches: _Patches, surface: Array, outline: Array) -> bool:
    """Whether the outline, so weighted, holds some movement that the surface holds poorly."""
    matrices, count = patches.sums[..., :-1, :-1].sum(axis=1), len(surface)
    own, added = (
        np.tensordot(surface, matrices[:count], 1),
        np.tensordot(outline, matrices[count:], 1),
    )
    return bool(np.trace(np.linalg.solve(_damped(own), added)) > _WORTH_FITTING)


def _inside(regions: Sequence[Region], points: Array, fewest: int) -> Array:
    inside = np.array([_within(region, points) for region in regions])
    if (empty := inside.sum(axis=1) < fewest).any():
        ends = zip("xyz", points.min(axis=0), points.max(axis=0), strict=True)
        spans = ", ".join(f"{axis} {low:.3g} to {high:.3g}" for axis, low, high in ends)
        raise FitError(
            f"Datum region {empty.argmax() + 1} holds too little of the registered part, which "
            f"spans {spans}. Take its ranges from the preview's registered picture."
        )
    return np.asarray(inside.any(axis=0), np.float64)


def _within(region: Region, points: Array) -> Array:
    low, high = np.transpose([ends or (-np.inf, np.inf) for ends in (region.x, region.y, region.z)])
    return np.asarray(((points >= low) & (points <= high)).all(axis=1))


def _solved(sums: Array) -> Array:
    change = np.linalg.solve(_damped(sums[..., :-1, :-1]), -sums[..., :-1, -1:])[..., 0]
    return np.concatenate([change, np.ones_like(change[..., :1])], axis=-1)


def _damped(matrices: Array) -> Array:
    total = np.trace(matrices, axis1=-2, axis2=-1)[..., None, None]
    return np.asarray(matrices + (2e-5 * total + 1e-200) * np.eye(matrices.shape[-1]))


def _tables(patches: _Patches) -> tuple[Array, Array, Array]:
    return patches.sums, patches.counts, patches.areas
