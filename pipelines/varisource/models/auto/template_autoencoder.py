"""A fitted template, as it scores parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.encoder import fit_encoder, guess_codes
from varisource.models.auto.template import Template, parts_at_once, project
from varisource.models.base import Autoencoder, State
from varisource.models.basis import Basis
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array

_STEPS = 12
_ANCHORS = 600
_FARTHEST_ANCHOR = 8.0  # standard deviations
_GUESSED_UP_TO = 4.0


@dataclass(frozen=True)
class TemplateAutoencoder(Autoencoder):
    """The encoder guesses a part's codes, and projection on its valid points refines them.

    A part that then fits badly is also started from its nearest anchor. The anchors reach far
    beyond the baseline, where the encoder has seen nothing.
    """

    evenly_paced = True

    basis: Basis  # what the encoder reads
    encoder: list[Tensor]
    template: Template  # of `in_template_units`
    anchors: Tensor  # (anchors, sources)
    doubtful_misfit: float

    @classmethod
    def fit(
        cls,
        basis: Basis,
        template: Template,
        filled: Tensor,
        codes: Tensor,
        misfits: Tensor,
        rng: np.random.Generator,
    ) -> Self:
        """From the baseline's vectors, their codes and their mean squared residuals."""
        anchors = np.resize(to_array(codes), (_ANCHORS, codes.shape[1]))
        along = np.linspace(-_FARTHEST_ANCHOR, _FARTHEST_ANCHOR, _ANCHORS)
        anchors[range(_ANCHORS), np.arange(_ANCHORS) % codes.shape[1]] = along
        encoder = fit_encoder(basis.scores(filled), codes, rng)
        doubtful = float(torch.minimum(3 * misfits.median(), misfits.quantile(0.99)))
        state = cls(basis, encoder, template, to_tensor(anchors), doubtful).state()
        # On the CPU, and laid out as in a file, so that a saved model rounds in the same way.
        return cls.from_state({name: np.array(each, order="C") for name, each in state.items()})

    def encode(self, vectors: Array) -> Array:
        given = to_tensor(vectors).double()
        guess = given.new_empty(len(given), self.anchors.shape[1])
        for rows, view in self.basis.views(given):
            guess[rows] = guess_codes(self.encoder, self.basis.likely_scores(view))
        guess = guess.nan_to_num_().clamp_(-_GUESSED_UP_TO, _GUESSED_UP_TO)
        scans = in_template_units(self.basis, given)
        codes, residuals = project(self.template, scans, guess, _STEPS)
        misfits = residuals.square().nanmean(dim=1)
        again = (misfits > self.doubtful_misfit).nonzero()[:, 0]
        if len(again):
            start = self._nearest_anchors(scans[again])
            other, left = project(self.template, scans[again], start, _STEPS)
            # Only a clear gain counts, so that rounding can't flip the choice.
            better = left.square().nanmean(dim=1) < 0.98 * misfits[again]
            codes[again[better]] = other[better]
        return to_array(codes)

    def decode(self, codes: Array) -> Array:
        batches = to_tensor(codes).split(parts_at_once(self.template))
        shapes = torch.cat([self.template(batch) for batch in batches])
        return to_array(shapes.mul_(self.basis.scale).add_(self.basis.mean.mean()))

    def state(self) -> State:
        tensors = {f"encoder.{index}": layer for index, layer in enumerate(self.encoder)}
        tensors |= {
            "template.heights": self.template.heights.double(),
            "template.moves": self.template.moves.double(),
            "template.factors": self.template.factors,
            "anchors": self.anchors.double(),
        }
        arrays = {name: to_array(tensor) for name, tensor in tensors.items()}
        return self.basis.state() | arrays | {"doubtful_misfit": np.array(self.doubtful_misfit)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        basis, depth = Basis.from_state(state), sum(name.startswith("encoder.") for name in state)
        fields = (to_tensor(state[f"template.{name}"]) for name in ("heights", "moves", "factors"))
        return cls(
            basis,
            [to_tensor(state[f"encoder.{index}"]) for index in range(depth)],
            Template(len(basis.mean), *fields),
            to_tensor(state["anchors"]),
            float(state["doubtful_misfit"]),
        )

    def _nearest_anchors(self, scans: Tensor) -> Tensor:
        """By the valid points, each about its scan's mean, which projection finds in one step."""
        shapes, valid = self._anchor_shapes, (~scans.isnan()).to(scans)
        centred = (scans - scans.nanmean(dim=1, keepdim=True)).nan_to_num()
        sizes = valid @ shapes.square().T - (valid @ shapes.T) ** 2 / valid.sum(dim=1, keepdim=True)
        return self.anchors[(sizes - 2 * centred @ shapes.T).argmin(dim=1)]

    @cached_property
    def _anchor_shapes(self) -> Tensor:
        return self.template(self.anchors)


def in_template_units(basis: Basis, vectors: Tensor) -> Tensor:
    """Any unit and origin then fit in single precision, in which a template is trained."""
    return (vectors - basis.mean.mean()) / basis.scale
