"""One attempt at a surface, fitted by alternating between the decoder and the codes."""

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
_SHELLS = (0.8, 0.86, 0.9, 0.94, 0.965, 0.98, 0.99, 0.995, 0.998, 1.0)


@dataclass(frozen=True)
class Sample:
    """The parts to fit on. The decoder is fitted to `scores`, and the codes follow `guide`."""

    scores: Tensor  # (parts, components)
    guide: Tensor  # the same, but repeats of one setting share their mean
    noise: float  # the precision to project to
    cost: float  # of a degree of freedom, in cross-validation

    def __getitem__(self, rows: Tensor | slice) -> "Sample":
        return Sample(self.scores[rows], self.guide[rows], self.noise, self.cost)


@dataclass(frozen=True)
class Candidate:
    surface: Surface
    codes: Tensor  # (parts, sources)

    def place(self, view: View, noise: float) -> tuple[Tensor, Tensor]:
        """The codes and misfits of other parts, each started from its nearest known part."""
        anchors = _thinned(self.codes)
        points, batches = self.surface(anchors), range(0, len(view.scores), 2048)
        nearest = torch.cat([nearest_anchor(view[at : at + 2048], points) for at in batches])
        return project(self.surface, view, anchors[nearest], noise, steps=12)


def alternate(
    codes: Tensor,
    sample: Sample,
    rounds: int,
    units: int = SEARCH_UNITS,
    reach: Tensor | None = None,
) -> Candidate:
    """Fit the decoder to the codes, then move the codes to the decoder's surface, and so on."""
    if reach is None:
        codes = standardise(codes)
        reach = tune_reach(
            codes[:_TUNING_PARTS], sample.scores[:_TUNING_PARTS], _TUNING_UNITS, sample.cost
        )
    surface = smooth(codes, sample.scores, reach, units, sample.cost).surface
    for _ in range(rounds):
        codes, misfits = project(surface, View(sample.guide), codes, sample.noise, steps=4)
        codes = _unfold(Candidate(surface, codes), misfits, sample)
        codes = _reined(codes)
        surface = smooth(codes, sample.scores, reach, units, sample.cost).surface
    return Candidate(surface, codes)


def grow_outwards(candidate: Candidate, sample: Sample, units: int = SEARCH_UNITS) -> Candidate:
    """Fit the crowded middle first, and let it place the sparse tails shell by shell.

    A part far out in a tail can hold a fold of the surface on itself, where a wrong start left
    it. It has to be placed by a surface that has not seen it.
    """
    reach, n_parts = candidate.surface.reach, len(candidate.codes)
    points = candidate.surface(candidate.codes)
    order = torch.maximum(isolation_rank(points), isolation_rank(candidate.codes)).argsort()
    core, tails = order.tensor_split([round(_SHELLS[0] * n_parts)])
    # Nearest first, or a far part could land on another sheet before the surface reaches it.
    distances = torch.cdist(points[tails], _thinned(points[core])).amin(dim=1)
    order = torch.cat([core, tails[distances.argsort()]])
    ordered, codes = sample[order], candidate.codes[core]
    for share in _SHELLS[1:]:
        inner = alternate(codes, ordered[: len(codes)], 1, units, reach)
        codes, shell = inner.codes, ordered.guide[len(codes) : round(share * n_parts)]
        if len(shell):
            codes = torch.cat([codes, inner.place(View(shell), sample.noise)[0]])
    return alternate(codes[order.argsort()], sample, 2, units, reach)


def _unfold(candidate: Candidate, misfits: Tensor, sample: Sample) -> Tensor:
    """Give the worst-fitting parts a second start, in case theirs was on the wrong fold."""
    doubtful = torch.zeros_like(misfits, dtype=torch.bool)
    doubtful[misfits.topk(len(misfits) // 20 + 1).indices] = True
    others = Candidate(candidate.surface, candidate.codes[~doubtful])
    moved, new_misfits = others.place(View(sample.guide[doubtful]), sample.noise)
    codes = candidate.codes.clone()
    codes[doubtful] = moved.where((new_misfits < misfits[doubtful])[:, None], codes[doubtful])
    return codes


def _reined(codes: Tensor) -> Tensor:
    """A part beyond the surface's reach slides far along a tangent, and would set the scale."""
    low, high = codes.quantile(codes.new_tensor([0.01, 0.99]), dim=0)
    return codes.clamp(2 * low - high, 2 * high - low)


def isolation_rank(points: Tensor) -> Tensor:
    """(parts,): 0 for the part in the most crowded place."""
    others = _thinned(points)
    distances = [torch.cdist(some, others).kthvalue(10).values for some in points.split(2048)]
    return torch.cat(distances).argsort().argsort()


def _thinned(points: Tensor) -> Tensor:
    return points[:: -(-len(points) // _MOST_ANCHORS)]
