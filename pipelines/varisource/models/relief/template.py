"""A template in two dimensions. It trains in PyTorch, and scores in NumPy.

Each cell u goes to x = u + Σ cₖ Dₖ(u), at the height T(u) + Σ cₖ Hₖ(u) + g(c)(u), as on a profile.
Only samples near a slope that moves are looked up anew: on the rest a displacement does nothing.
"""

from dataclasses import dataclass
from functools import cached_property
from operator import mul

from varisource.models.arrays import AnyArray, columns, integers, namespace
from varisource.models.auto.template import terms, terms_and_slopes


@dataclass(frozen=True)
class Relief:
    """Standardised codes (parts, sources) to heights (parts, samples)."""

    heights: AnyArray  # (terms, rows, columns): T, then each H, then the fields of g
    moves: AnyArray  # (sources, 2, rows, columns): each D, in cells
    factors: AnyArray  # (products, 3), as in `Template`
    cells: AnyArray  # (samples,): each one's cell, counted along the rows
    moving: AnyArray  # (some,): the samples that a displacement can change
    weights: AnyArray  # (samples,): the heights come out times these, so that noise is alike

    @property
    def n_points(self) -> int:
        return len(self.cells)

    widest = n_points

    def __call__(self, codes: AnyArray) -> AnyArray:
        reliefs = terms(codes, self.factors) @ self._fields
        shapes = columns(reliefs, self.cells)
        shapes[:, self.moving] = interpolate(reliefs, self.size, *self._origins(codes)[0])[0]
        return shapes * self.weights

    def with_tangents(self, codes: AnyArray) -> tuple[AnyArray, AnyArray]:
        """The heights, and their derivatives (parts, sources, samples)."""
        reliefs = terms_and_slopes(codes, self.factors) @ self._fields
        found, (origins, moves) = columns(reliefs, self.cells), self._origins(codes)
        found[0][:, self.moving], down, along, flat = interpolate(reliefs[0], self.size, *origins)
        raised = columns(reliefs[1:].reshape(codes.shape[1], -1), flat)
        found[1:, :, self.moving] = raised - moves[:, 0] * down - moves[:, 1] * along
        found *= self.weights
        return found[0], found[1:].swapaxes(0, 1)

    @property
    def size(self) -> tuple[int, int]:
        return self.heights.shape[1], self.heights.shape[2]

    @cached_property
    def _fields(self) -> AnyArray:
        return self.heights.reshape(len(self.heights), -1)

    def _origins(self, codes: AnyArray) -> tuple[AnyArray, AnyArray]:
        """Where the moving samples come from (2, parts, some), and each D there. The displacement
        is taken where the one at the sample itself points to."""
        xp, cells = namespace(codes), self.cells[self.moving]
        places = xp.stack([cells // self.size[1], cells % self.size[1]])[:, None]
        table = self.moves.reshape(*self.moves.shape[:2], -1)
        rough = places - codes @ columns(table, cells).swapaxes(0, 1)
        row, column = _nearest(self.size, *rough)
        moves = columns(table, row * self.size[1] + column)
        return places - (moves * codes.T[:, None, :, None]).sum(0), moves


def interpolate(
    grids: AnyArray, size: tuple[int, int], rows: AnyArray, across: AnyArray
) -> tuple[AnyArray, ...]:
    """`grids` (parts, cells) at fractional places (parts, any), by Catmull-Rom splines through four
    cells each way. Then the slopes down and along, and the nearest cells among all the parts'."""
    xp, (row, column) = namespace(grids), _nearest(size, rows, across)
    starts = xp.arange(len(grids), device=grids.device)[:, None] * grids.shape[1]
    (top, down, falls), (left, along, rises) = map(_spline, (rows, across), size)
    corner, every = starts + top * size[1] + left, grids.ravel()
    values, slopes_down, slopes_along = 0 * rows, 0 * rows, 0 * rows
    for line in range(4):
        points = [columns(every, corner + (line * size[1] + step)) for step in range(4)]
        value, slope = (sum(map(mul, points, weights)) for weights in (along, rises))
        values += down[line] * value
        slopes_down += falls[line] * value
        slopes_along += down[line] * slope
    return values, slopes_down, slopes_along, starts + row * size[1] + column


def _spline(places: AnyArray, count: int) -> tuple[AnyArray, list[AnyArray], list[AnyArray]]:
    """The first of the four cells, and their weights in the value and in the slope."""
    first = integers(places).clip(1, count - 3) - 1
    t = (places - first - 1).clip(0, 1)
    u = 1 - t
    bend = t * u / 2
    weights = [-bend * u, u + bend * (2 - 3 * t), t + bend * (2 - 3 * u), -bend * t]
    return first, weights, [u * (t - u / 2), t * (4.5 * t - 5), u * (5 - 4.5 * u), t * (t / 2 - u)]


def _nearest(size: tuple[int, int], *places: AnyArray) -> list[AnyArray]:
    pairs = zip(places, size, strict=True)
    return [integers(at + 0.5).clip(1, count - 2) for at, count in pairs]
