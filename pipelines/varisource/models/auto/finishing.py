"""The last fit of the decoder: on every part, in every direction that it turns out to need."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.bridges import bridge_gaps
from varisource.models.auto.candidate import Candidate, Sample, alternate, grow_outwards
from varisource.models.auto.continuation import continue_travel, widen
from varisource.models.auto.smoothing import smooth, tune_reach
from varisource.models.basis import Basis
from varisource.scans import Array

_UNIT_COUNTS = (30, 45, 64, 90, 128, 180, 256, 360, 512)
_SIZING_PARTS = 4000
_TUNING_PARTS = 2500


@dataclass(frozen=True)
class Finish:
    """The settings of that fit, kept so that it can be repeated with parts held out."""

    units: int
    reach: Tensor
    cost: float
    further_codes: Tensor
    further_vectors: Tensor

    @classmethod
    def plan(
        cls, draft: Candidate, wide: Basis, sample: Sample, x: Array, rng: np.random.Generator
    ) -> Self:
        scores, cost = sample.scores, sample.cost
        further = continue_travel(draft, wide, x, rng)
        unsized = cls(0, draft.surface.reach, cost, *further)
        _, codes, scores = unsized._joined(
            wide, draft.codes[:_SIZING_PARTS], scores[:_SIZING_PARTS]
        )
        every = 1 + len(codes) // _TUNING_PARTS
        reach = tune_reach(codes[::every], scores[::every], n_units=128, cost=cost)
        # The fewest units that fit as well as any number, since scoring pays for each.
        errors = np.array(
            [smooth(codes, scores, reach, count, cost).error for count in _UNIT_COUNTS]
        )
        slack = 0.25 * errors.min() / scores.shape[1]
        return cls(
            _UNIT_COUNTS[int(np.argmax(errors <= errors.min() + slack))], reach, cost, *further
        )

    def settle(self, wide: Basis, codes: Tensor, sample: Sample) -> Tensor:
        """The parts' codes again, now that the continuation can place the tails."""
        if not len(self.further_codes):
            return alternate(codes, sample, 2, self.units, self.reach).codes
        _, all_codes, scores = self._joined(wide, codes, sample.scores)
        guide = scores.clone()
        guide[: len(codes), : sample.guide.shape[1]] = sample.guide
        joined = replace(sample, scores=scores, guide=guide)
        draft = alternate(all_codes, joined, 0, self.units, self.reach)
        return grow_outwards(draft, joined, self.units).codes[: len(codes)]

    def bridged(self, wide: Basis, codes: Tensor, scores: Tensor) -> Self:
        basis, draft = self.fit(wide, codes, scores)
        more_codes, more_scores = bridge_gaps(draft)
        return replace(
            self,
            further_codes=torch.cat([self.further_codes, more_codes]),
            further_vectors=torch.cat([self.further_vectors, basis.expand(more_scores)]),
        )

    def fit(self, wide: Basis, codes: Tensor, scores: Tensor) -> tuple[Basis, Candidate]:
        """Fit in the wide basis, then keep just the directions that the surface really uses.

        Knowing the codes reveals patterns too faint to stand above the noise by themselves.
        The result has the codes of the given parts first, and then those of the made-up ones.
        """
        wide, codes, scores = self._joined(wide, codes, scores)
        points = smooth(codes, scores, self.reach, self.units, self.cost).surface(codes)
        squares, directions = torch.linalg.eigh(points.T @ points / len(points))
        faint = wide.noise * (0.01 + 0.5 * codes.shape[1] / len(points))
        turn = directions.flip(1)[:, : max(int((squares > faint).sum()), codes.shape[1] + 1)]
        scores = scores @ turn
        basis = replace(wide, components=turn.T @ wide.components, variances=scores.var(dim=0))
        return basis, Candidate(
            smooth(codes, scores, self.reach, self.units, self.cost).surface, codes
        )

    def _joined(self, wide: Basis, codes: Tensor, scores: Tensor) -> tuple[Basis, Tensor, Tensor]:
        if not len(self.further_codes):
            return wide, codes, scores
        wide = widen(wide, self.further_vectors)
        scores = torch.nn.functional.pad(scores, (0, len(wide.components) - scores.shape[1]))
        scores = torch.cat([scores, wide.scores(self.further_vectors)])
        return wide, torch.cat([codes, self.further_codes]), scores
