"""Finding the motion that lays a scan on the reference, from any starting pose."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from varisource.prepare.surfaces import features
from varisource.prepare.surfaces.geometry import (
    middle_of,
    motion,
    moved,
    principal_axes,
    some,
    turns,
)
from varisource.prepare.surfaces.reference import Reference
from varisource.scans import Array

FEWEST_ON_PART = 0.75
_ROUGH_POINTS, _RIVAL_POINTS, FINE_POINTS = 120, 1000, 6000
_MOST_RIVALS = 6
_CUBE_TURNS = Rotation.create_group("O").as_matrix()


@dataclass(frozen=True, eq=False)
class Fit:
    motion: Array  # (4, 4): from the scan to the reference
    misfit: float
    on_part: float  # the share of the readings that lie within the tolerance


def register(points: Array, reference: Reference, on_table: bool) -> Fit:
    """A quick search settles nearly every scan. One that fits worse than usual gets a wide one."""
    few, usual = some(points, 2000), 2 * reference.usual_misfit + 0.01
    if on_table and reference.plain_turn and (fit := shortly(points, reference)).misfit <= usual:
        return fit
    fit = _best(points, reference, _quick_starts(few, reference, on_table), on_table)
    if fit.misfit <= usual:
        return fit
    other = _best(points, reference, _wide_starts(points, reference, on_table), on_table)
    return other if other.misfit < 0.95 * fit.misfit else fit


def shortly(points: Array, reference: Reference) -> Fit:
    """On a table, from the few turns that fit better than those beside them as they stand."""
    few = some(points, _ROUGH_POINTS)
    starts = _centred(_spins(36), some(points, 2000), reference, True)
    misfits = np.minimum(reference.distances(few, starts), 3 * reference.tolerance).mean(axis=1)
    dips = np.flatnonzero((misfits <= np.roll(misfits, 1)) & (misfits <= np.roll(misfits, -1)))
    return _settled(points, reference, starts[dips[misfits[dips].argsort()[:4]]], True)


def refine(points: Array, reference: Reference, start: Array) -> Fit:
    points = some(points, FINE_POINTS)
    if reference.seated:
        level = turns(np.arctan2(start[1, :1], start[0, :1]))[0]
        middle = middle_of(points)
        start = motion(level, (moved(middle[None], start)[0] - level @ middle) * [1, 1, 0])
    found = reference.icp(points, start[None], 12, flat=reference.seated, fine=True)[0]
    distances = reference.distances(some(points, 2000), found) / reference.tolerance
    return Fit(found, float((np.minimum(distances, 1) ** 2).mean()), float((distances < 1).mean()))


def _best(points: Array, reference: Reference, starts: Array, flat: bool) -> Fit:
    """Every start gets a few rounds on a few points. Those that then fit about as well as the
    best are told apart on more points, since a small feature may be all that differs."""
    few = some(points, _ROUGH_POINTS)
    starts = reference.icp(few, starts, 4, flat=flat, fine=False)
    order = np.argsort(reference.misfit(few, starts), kind="stable")
    return _settled(points, reference, starts[order[: max(8, len(order) // 4)]], flat)


def _settled(points: Array, reference: Reference, starts: Array, flat: bool) -> Fit:
    few = some(points, _ROUGH_POINTS)
    starts = reference.icp(few, starts, 5, flat=flat, fine=False)
    placed = moved(few, starts)
    misfits = reference.misfit(few, starts)
    rivals: list[int] = []
    for index in np.argsort(misfits, kind="stable"):
        close = misfits[index] < 1.5 * misfits.min() + 0.03
        apart = np.abs(placed[rivals] - placed[index]).max(axis=(1, 2)) > 2 * reference.tolerance
        if close and apart.all() and len(rivals) < _MOST_RIVALS:
            rivals.append(index)
    more = some(points, _RIVAL_POINTS)
    starts = reference.icp(
        more, starts[rivals], 2 if len(rivals) == 1 else 6, flat=flat, fine=False
    )
    if len(rivals) > 1:
        misfits = reference.misfit(some(points, FINE_POINTS), starts)
        # Among equals, as on a symmetric part, the least turn wins.
        starts = starts[misfits <= 1.05 * misfits.min()]
    return refine(points, reference, starts[np.trace(starts, axis1=1, axis2=2).argmax()])


def _quick_starts(points: Array, reference: Reference, on_table: bool) -> Array:
    if on_table:
        return _centred(_spins(18), points, reference, True)
    rotations = reference.axes @ _CUBE_TURNS @ principal_axes(points).T
    return _centred(np.concatenate([np.eye(3)[None], rotations]), points, reference, False)


def _wide_starts(points: Array, reference: Reference, on_table: bool) -> Array:
    if on_table:
        shifts = reference.size / 7 * np.vstack([np.zeros(3), _spins(6)[:, :, 0]])
        starts = _centred(_spins(24), points, reference, True)
        return (motion(np.tile(np.eye(3), (7, 1, 1)), shifts)[:, None] @ starts).reshape(-1, 4, 4)
    # Principal axes say nothing about the turn of a round part, or of a partly seen one.
    spins = np.concatenate([_spins(16, axis) for axis in np.eye(3)[[0, 2]]])
    spins = np.concatenate([spins, spins @ np.diag([-1.0, 1, -1])])
    starts = _centred(reference.axes @ spins @ principal_axes(points).T, points, reference, False)
    step = reference.landmark_step
    seen = features.landmarks(some(points, 50_000), step)
    return np.concatenate([features.matching_motions(seen, reference.landmarks, step, 24), starts])


def _spins(count: int, axis: Array | None = None) -> Array:
    angles = np.arange(count) * 2 * np.pi / count
    return turns(angles) if axis is None else turns(angles, axis)


def _centred(rotations: Array, points: Array, reference: Reference, on_table: bool) -> Array:
    shifts = reference.centre - rotations @ middle_of(points)
    return motion(rotations, shifts * [1, 1, not on_table])
