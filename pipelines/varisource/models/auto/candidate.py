"""One attempt at a free-form surface, fitted by alternating between the decoder and the codes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from varisource.models.auto.smoothing import smooth, tune_reach
from varisource.models.auto.surface import Surface, nearest_anchor, project
from varisource.models.auto.template import terms, terms_and_slopes
from varisource.models.auto.template_fit import list_products, standardise
from varisource.models.basis import Basis, View
from varisource.models.optimise import minimise

SEARCH_UNITS = 160
_TUNING_PARTS = 800
_TUNING_UNITS = 80
_FLATTENED_PARTS = 1000
_FLATTENING_STEPS = 40
_BEND_VARIANCE = 30.0
_NORMALITY = 0.3  # at full weight, it would squeeze the ends of a bounded cause
_SHELLS = (0.8, 0.86, 0.9, 0.94, 0.965, 0.98, 0.99, 0.995, 0.998, 1.0)


@dataclass(frozen=True)
class Sample:
    """The parts to fit on."""

    scores: Tensor  # (parts, components)
    noise: float  # the precision to project to
    cost: float  # of a degree of freedom, in cross-validation

    def __getitem__(self, rows: Tensor | slice) -> "Sample":
        return Sample(self.scores[rows], self.noise, self.cost)


@dataclass(frozen=True)
class Candidate:
    surface: Surface
    codes: Tensor  # (parts, sources)

    def place(self, view: View, noise: float) -> tuple[Tensor, Tensor]:
        """The codes and misfits of other parts, each started from its nearest known part."""
        nearest = nearest_anchor(view, self.surface(self.codes))
        return project(self.surface, view, self.codes[nearest], noise, steps=12)

    def explain(self, basis: Basis, vectors: Tensor, noise: float) -> tuple[Tensor, Tensor]:
        """The codes and residuals of other parts, from their valid points."""
        codes = vectors.new_empty(len(vectors), self.codes.shape[1])
        for rows, view in basis.views(vectors):
            codes[rows] = self.place(view, noise)[0]
        return codes, vectors - basis.expand(self.surface(codes))

    def volume(self) -> float:
        """The log of how much of the surface a normal cloud of the codes covers, at their mean
        pace. The lowest error is often a tangled surface's, and tangles add to this."""
        tangents = self.surface.with_tangents(self.codes)[1]
        metric, spread = (tangents @ tangents.mT).mean(dim=0), torch.atleast_2d(self.codes.T.cov())
        return float(torch.logdet(metric @ spread).nan_to_num(torch.inf) / 2)

    def flattened(self) -> Tensor:
        """The codes under the cubic map that makes their tangents most alike from part to part,
        and their cloud most like a normal one."""
        codes, count = self.codes[:_FLATTENED_PARTS], self.codes.shape[1]
        mean, spread = codes.mean(dim=0), codes.std(dim=0)
        factors = list_products(codes)
        tangents = self.surface.with_tangents(codes)[1] * spread[:, None]
        tangents = torch.linalg.qr(tangents.mT).R.mT
        design = terms_and_slopes((codes - mean) / spread, factors)[:, :, 1:]
        bends = codes.new_zeros(len(factors), count, requires_grad=True)
        identity = spread.new_ones(count).diag()

        def loss() -> Tensor:
            mapped = design @ torch.cat([identity, bends])
            bent = torch.linalg.solve_ex(mapped[1:].transpose(0, 1), tangents)[0]
            metrics = bent @ bent.mT
            pace = metrics.logdet().mean()
            unevenness = metrics.mean(dim=0).logdet() - pace
            surprise = torch.atleast_2d(mapped[0].T.cov()).logdet() + pace
            nats = len(codes) * (unevenness + _NORMALITY * surprise) / 2
            return nats + bends.square().sum() / _BEND_VARIANCE  # type: ignore[no-any-return]

        minimise(loss, [bends], _FLATTENING_STEPS)
        weights = torch.cat([identity, bends.detach().nan_to_num()])
        return terms((self.codes - mean) / spread, factors)[:, 1:] @ weights  # type: ignore[no-any-return]


def alternate(
    codes: Tensor,
    sample: Sample,
    rounds: int,
    units: int = SEARCH_UNITS,
    reach: Tensor | None = None,
) -> Candidate:
    """Fit the decoder to the codes, then move the codes to the decoder's surface, and so on."""
    if reach is None:
        codes, some = standardise(codes), slice(_TUNING_PARTS)
        reach = tune_reach(codes[some], sample.scores[some], _TUNING_UNITS, sample.cost)
    surface = smooth(codes, sample.scores, reach, units, sample.cost).surface
    for _ in range(rounds):
        codes, misfits = project(surface, View(sample.scores), codes, sample.noise, steps=3)
        # The worst-fitting parts get a second start, in case theirs was on the wrong fold.
        good, bad = misfits.argsort().tensor_split([len(misfits) * 19 // 20])
        moved, left = Candidate(surface, codes[good]).place(View(sample.scores[bad]), sample.noise)
        codes[bad] = moved.where((left < misfits[bad])[:, None], codes[bad])
        # A part beyond the surface's reach slides far along a tangent, and would set the scale.
        low, high = codes.quantile(codes.new_tensor([0.01, 0.99]), dim=0)
        codes = codes.clamp(2 * low - high, 2 * high - low)
        surface = smooth(codes, sample.scores, reach, units, sample.cost).surface
    return Candidate(surface, codes)


def grow_outwards(codes: Tensor, sample: Sample, reach: Tensor) -> Candidate:
    """Fit the crowded middle first, and let it place the sparse tails shell by shell.

    A part far out in a tail can hold a fold of the surface on itself, where a wrong start left
    it. It has to be placed by a surface that has not seen it.
    """
    points = sample.scores
    order = torch.maximum(isolation_rank(points), isolation_rank(codes)).argsort()
    core, tails = order.tensor_split([round(_SHELLS[0] * len(points))])
    # Nearest first, or a far part could land on another sheet before the surface reaches it.
    order = torch.cat([core, tails[torch.cdist(points[tails], points[core]).amin(dim=1).argsort()]])
    ordered, codes = sample[order], codes[core]
    for share in _SHELLS[1:]:
        inner = alternate(codes, ordered[: len(codes)], 1, reach=reach)
        codes, shell = inner.codes, ordered.scores[len(codes) : round(share * len(points))]
        if len(shell):
            codes = torch.cat([codes, inner.place(View(shell), sample.noise)[0]])
    return alternate(codes[order.argsort()], sample, 2, reach=reach)


def isolation_rank(points: Tensor) -> Tensor:
    """(parts,): 0 for the part in the most crowded place."""
    return torch.cdist(points, points).kthvalue(10).values.argsort().argsort()
