"""One attempt at a surface: fitted by alternating, and judged on parts that it did not see."""

from dataclasses import dataclass

import torch
from torch import Tensor

from varisource.models.auto.smoothing import smooth, tune_reach
from varisource.models.auto.surface import Surface, nearest_anchor, project
from varisource.models.auto.warps import standardise
from varisource.models.basis import View

SEARCH_UNITS = 160
_TUNING_PARTS = 1200
_TUNING_UNITS = 80
_MOST_ANCHORS = 3000
_SHELLS = (0.9, 0.94, 0.965, 0.98, 0.99, 0.995, 0.998, 1.0)


@dataclass(frozen=True)
class Candidate:
    surface: Surface
    codes: Tensor  # (parts, sources)

    def place(self, view: View, noise: float) -> tuple[Tensor, Tensor]:
        """The codes and misfits of other parts, each started from its nearest known part."""
        anchors = self.codes[:: -(-len(self.codes) // _MOST_ANCHORS)]
        nearest = nearest_anchor(view, self.surface(anchors))
        return project(self.surface, view, anchors[nearest], noise, steps=12)


def alternate(
    codes: Tensor,
    scores: Tensor,
    noise: float,
    rounds: int,
    units: int = SEARCH_UNITS,
    reach: Tensor | None = None,
) -> Candidate:
    """Fit the decoder to the codes, then move the codes to the decoder's surface, and so on."""
    if reach is None:
        codes = standardise(codes)
        reach = tune_reach(codes[:_TUNING_PARTS], scores[:_TUNING_PARTS], _TUNING_UNITS)
    surface = smooth(codes, scores, reach, units).surface
    for _ in range(rounds):
        codes, misfits = project(surface, View(scores), codes, noise, steps=4)
        codes = _unfold(Candidate(surface, codes), misfits, scores, noise)
        surface = smooth(codes, scores, reach, units).surface
    return Candidate(surface, codes)


def _unfold(candidate: Candidate, misfits: Tensor, scores: Tensor, noise: float) -> Tensor:
    """Give the worst-fitting parts a second start, in case theirs was on the wrong fold."""
    doubtful = torch.zeros_like(misfits, dtype=torch.bool)
    doubtful[misfits.topk(len(misfits) // 20 + 1).indices] = True
    others = Candidate(candidate.surface, candidate.codes[~doubtful])
    moved, new_misfits = others.place(View(scores[doubtful]), noise)
    codes = candidate.codes.clone()
    codes[doubtful] = moved.where((new_misfits < misfits[doubtful])[:, None], codes[doubtful])
    return codes


def grow_outwards(
    candidate: Candidate, scores: Tensor, noise: float, units: int = SEARCH_UNITS
) -> Candidate:
    """Fit the crowded middle first, and let it place the sparse tails shell by shell.

    A part far out in a tail can hold a fold of the surface on itself, where a wrong start left
    it. It has to be placed by a surface that has not seen it.
    """
    reach, n_parts = candidate.surface.reach, len(scores)
    points = candidate.surface(candidate.codes)
    order = torch.maximum(_isolation_rank(points), _isolation_rank(candidate.codes)).argsort()
    ordered, codes = scores[order], candidate.codes[order[: round(_SHELLS[0] * n_parts)]]
    for share in _SHELLS[1:]:
        inner = alternate(codes, ordered[: len(codes)], noise, 1, units, reach)
        codes, shell = inner.codes, ordered[len(codes) : round(share * n_parts)]
        if len(shell):
            codes = torch.cat([codes, inner.place(View(shell), noise)[0]])
    return alternate(codes[order.argsort()], scores, noise, 2, units, reach)


def _isolation_rank(points: Tensor) -> Tensor:
    others = points[:: -(-len(points) // _MOST_ANCHORS)]
    distances = [torch.cdist(some, others).kthvalue(10).values for some in points.split(2048)]
    return torch.cat(distances).argsort().argsort()
