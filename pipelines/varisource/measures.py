"""How distinct a fitted model's sources are, and how near the true ones: Howard (2016)."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from varisource.errors import VarisourceError
from varisource.model import VariationModel
from varisource.numerics.batching import batches
from varisource.prepare.channels.layout import point_noises, slots_of
from varisource.scans import Array
from varisource.sources.effects import normalised

_STEP = 1e-4  # of a source's standard deviation


def tangents(model: VariationModel, coordinates: Array) -> Array:
    """Eq. 5.3 by central differences: (parts, sources, points) at `coordinates` (parts, sources).

    The points are those of `model.x_`. One that the baseline never measured doesn't move.
    Each channel is in its own unit, and the measures below take it in multiples of its noise.
    """
    sizes = _STEP * np.array([source.sigma for source in model.sources_])
    moves = [
        model.inverse_transform(coordinates + step) - model.inverse_transform(coordinates - step)
        for step in np.diag(sizes)
    ]
    return np.asarray(np.nan_to_num(np.stack(moves, axis=1)) / (2 * sizes[:, None]))


def midpoint_tvcs(model: VariationModel, X: Any) -> float:
    """Eq. 4.6: the absolute cosine between tangents at the middle of the parts' range,
    averaged over pairs of sources. It is 0 for orthogonal sources and 1 for parallel ones."""
    directions = _midpoint_directions(model, X)
    return _mean(np.abs(_between_sources(directions, directions)))


def reflected_tvcs(model: VariationModel, X: Any, mirror: Array | None = None) -> float:
    """Section 4.3.3: the larger of Eq. 4.6 and 4.7, averaged over pairs of sources.

    Mixes of a symmetric source and a shift can be orthogonal, but are mirror images.
    `mirror` (points,) holds the index of each point's image; by default each curve is reversed.
    """
    directions = _midpoint_directions(model, X)
    points = np.arange(directions.shape[-1])
    if mirror is None:
        mirror = np.concatenate([points[each.points][::-1] for each in slots_of(model.recipe_)])
    mirror = np.asarray(mirror)
    if not np.array_equal(np.sort(mirror), points):
        raise VarisourceError(f"The mirror must name each of the {len(points)} points once.")
    plain = _between_sources(directions, directions)
    reflected = _between_sources(directions, directions[..., mirror.astype(int)])
    return _mean(np.maximum(np.abs(plain), np.abs(reflected)))


def mean_squared_tvcs(model: VariationModel, X: Any) -> float:
    """Eq. 5.4: the squared cosine between tangents, averaged over the parts and pairs."""
    coordinates, _ = _scored(model, X)
    directions = (_directions(model, coordinates[rows]) for rows in _batches(model, coordinates))
    return _mean(np.concatenate([_between_sources(each, each) for each in directions]) ** 2)


def vss(model: VariationModel, X: Any, true_tangents: Array) -> float:
    """Eq. 5.10: the mean angle in degrees between each learned tangent and a true one, under
    the best pairing. `true_tangents` is (parts, sources, points), for the parts in `X`."""
    coordinates, scored = _scored(model, X)
    expected = (len(scored), model.n_sources_, len(model.x_))
    if np.shape(true_tangents) != expected:
        raise VarisourceError(
            f"Expected true tangents of parts × sources × points, {expected}, "
            f"got {np.shape(true_tangents)}."
        )
    true = np.asarray(true_tangents)[scored] / point_noises(model.recipe_)
    cosines = [
        _directions(model, coordinates[rows]) @ normalised(true[rows]).mT
        for rows in _batches(model, coordinates)
    ]
    angles = np.degrees(np.arccos(np.abs(np.concatenate(cosines)).clip(max=1))).mean(axis=0)
    return float(angles[linear_sum_assignment(angles)].mean())


def _scored(model: VariationModel, X: Any) -> tuple[Array, Array]:
    """The coordinates of the parts that have any, and which parts (parts,) those are."""
    coordinates = model.transform(X)
    scored = np.asarray(np.isfinite(coordinates).all(axis=1))
    if not scored.any():
        raise VarisourceError("None of the parts can be scored. Give scans like the baseline's.")
    return coordinates[scored], scored


def _midpoint_directions(model: VariationModel, X: Any) -> Array:
    coordinates, _ = _scored(model, X)
    midpoint = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    return _directions(model, midpoint[None])


def _directions(model: VariationModel, coordinates: Array) -> Array:
    return normalised(tangents(model, coordinates) / point_noises(model.recipe_))


def _batches(model: VariationModel, coordinates: Array) -> list[slice]:
    return batches(len(coordinates), model.n_sources_ * len(model.x_), most=len(coordinates))


def _between_sources(first: Array, second: Array) -> Array:
    """(parts, pairs): inner products of two (parts, sources, points) arrays."""
    earlier, later = np.triu_indices(first.shape[1], k=1)
    return np.asarray((first @ second.mT)[:, earlier, later])


def _mean(values: Array) -> float:
    """Zero for a single source, which has no pairs."""
    return float(values.mean()) if values.size else 0.0
