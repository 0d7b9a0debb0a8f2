"""The smooth displacements that best account for changes of height, as in optical flow."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from varisource.scans import Array

_KNOT_CELLS = 4
_STIFFNESS = 0.02  # against the mean pull of the slopes on a knot
_MOSTLY = 0.6  # of a source's effect must be movement for it to have any
_FAINT = 0.1  # of the largest change that a displacement makes
_REACH = 6  # standard deviations


def flow(slopes: Array, effects: Array, moves: Array, known: Array) -> Array:
    """(sources, 2, rows, columns): the displacements that leave least of the `effects` (sources,
    rows, columns), which are what is left by the `moves` so far. `slopes` (2, rows, columns) are
    the typical part's, and count where it is `known`."""
    (down, across), size = (_hats(count) for count in known.shape), known.size
    spread = sparse.kron(down, across, format="csr")
    design = sparse.hstack(
        [sparse.diags_array(-(each * known).ravel()) @ spread for each in slopes]
    )
    wanted = ((effects - (moves * slopes).sum(axis=1)) * known).reshape(-1, size).T
    rough = sparse.kronsum(_roughness(across.shape[1]), _roughness(down.shape[1]))
    rough = sparse.block_diag([rough + 1e-6 * sparse.eye_array(rough.shape[0])] * 2)
    gram = design.T @ design
    knots = splu((gram + _STIFFNESS * (gram.diagonal().mean() + 1e-30) * rough).tocsc()).solve(
        design.T @ wanted
    )
    explained = 1 - np.square(wanted - design @ knots).sum(axis=0) / np.square(wanted).sum(axis=0)
    fields = [spread @ each for each in np.split(knots * (explained > _MOSTLY), 2)]
    return np.stack(fields).transpose(2, 0, 1).reshape(moves.shape)


def within_reach(slopes: Array, moves: Array) -> Array:
    """(rows, columns) bool: where a slope that moves may come to lie."""
    reached = np.zeros(slopes.shape[1:], bool)
    for own in moves:
        if (change := np.abs((own * slopes).sum(axis=0))).any():
            steep = change > _FAINT * change.max()
            farthest = _REACH * np.median(np.hypot(*own)[steep]) + 2
            reached |= ndimage.distance_transform_edt(~steep) <= farthest
    return reached


def _hats(count: int) -> sparse.csr_array:
    """(cells, knots)."""
    knots = np.arange(0, count + _KNOT_CELLS - 1, _KNOT_CELLS)
    return sparse.csr_array((1 - np.abs(np.arange(count)[:, None] - knots) / _KNOT_CELLS).clip(0))


def _roughness(count: int) -> sparse.csr_array:
    steps = np.diff(np.eye(count), axis=0)
    return sparse.csr_array(steps.T @ steps)
