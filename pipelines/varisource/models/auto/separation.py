"""Changing the codes on a fitted surface until each follows one cause.

The surface stays where it is. A small smooth map of the codes is trained under four penalties,
because no one of them decides every case:

- tangents (eq. 5.4) pin down normal sources, which independence can't;
- correlation (eq. 5.8) and mutual information pin down oblique ones, which tangents can't;
- impurity breaks the ties that remain, in favour of a plain shift, height, width or tilt.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.warps import even_pace, polynomials, standardise
from varisource.models.optimise import minimise
from varisource.models.penalties import correlation_penalty, cosines
from varisource.movements import KINDS

# Weights are in nats per part, the unit of the mutual information.
FIRM_TANGENTS = 0.5
LOOSE_TANGENTS = 0.03
_CORRELATION = 0.5
_IMPURITY = 0.1
_BENDING = 200.0  # divided by the parts, as a prior is: few parts allow only a near-linear map
_BINS = 96


@dataclass(frozen=True)
class Geometry:
    """All that separation needs to know of a surface, at each part."""

    codes: Tensor  # (parts, sources)
    metric: Tensor  # (parts, sources, sources): inner products of the tangents
    moves: Tensor | None  # (parts, sources, kinds + sources): each tangent by kind, then the rest

    def __getitem__(self, rows: Tensor | slice) -> "Geometry":
        moves = None if self.moves is None else self.moves[rows]
        return Geometry(self.codes[rows], self.metric[rows], moves)


@dataclass(frozen=True)
class Separated:
    codes: Tensor  # (parts, sources), standardised
    dependence: Tensor  # (parts,): its mean is the mutual information, up to a constant
    loss: float


class Separation:
    def __init__(self, geometry: Geometry) -> None:
        spread = geometry.codes.std(dim=0)[:, None]
        self._identity = torch.diag(torch.ones_like(spread[:, 0]))
        self._codes = standardise(geometry.codes)
        self._metric = geometry.metric * spread * spread.T + 1e-12 * self._identity
        self._moves = None if geometry.moves is None else geometry.moves * spread
        self._log_area = torch.logdet(self._metric) / 2
        self._terms, self._slopes = polynomials(self._codes)

    def tangle(self) -> float:
        """The loss of the codes as they are. It can be compared between surfaces."""
        return float(self._loss(self._straight(self._identity), FIRM_TANGENTS)[0])

    def principal_axes(self) -> Tensor:
        """The one linear map that gives uncorrelated codes and, on average, orthogonal tangents."""
        variances, directions = torch.linalg.eigh(self._codes.T @ self._codes / len(self._codes))
        sigmas = variances.clamp(min=1e-9).sqrt()
        colour = directions * sigmas
        axes: Tensor = torch.linalg.eigh(colour.T @ self._metric.mean(dim=0) @ colour)[1]
        return directions / sigmas @ axes.flip(1)

    def run(
        self, start: Tensor, tangent_weight: float, slant: Tensor | float = 0.0, steps: int = 60
    ) -> Separated:
        """Train from the linear map `start`, aiming each pair of tangents' cosine at `slant`."""
        weights = self._straight(start).requires_grad_()
        minimise(lambda: self._loss(weights, tangent_weight, slant)[0], [weights], steps)
        weights = weights.detach()
        if not weights.isfinite().all():
            weights = self._straight(start)
        loss, dependence = self._loss(weights, tangent_weight, slant)
        inverses = torch.linalg.inv_ex(self._slopes @ weights)[0]
        speeds = (inverses @ self._metric @ inverses.mT).diagonal(dim1=1, dim2=2).sqrt()
        return Separated(even_pace(self._terms @ weights, speeds), dependence, float(loss))

    def _straight(self, linear: Tensor) -> Tensor:
        bends = linear.new_zeros(self._terms.shape[1] - len(linear), len(linear))
        return torch.cat([linear, bends])

    def _loss(
        self, weights: Tensor, tangent_weight: float, slant: Tensor | float = 0.0
    ) -> tuple[Tensor, Tensor]:
        n_parts, n_sources = self._codes.shape
        spread = (self._terms @ weights).std(dim=0)
        weights = weights / spread
        codes, jacobians = self._terms @ weights, self._slopes @ weights
        inverses = torch.linalg.inv_ex(jacobians)[0]
        grams = inverses @ self._metric @ inverses.mT

        volume = torch.linalg.det(jacobians)
        dependence = _surprise(codes) - _soft_log(volume * volume.median().sign()) + self._log_area
        loss = (
            dependence.mean()
            + tangent_weight * ((cosines(grams) - slant) ** 2).mean(dim=0).sum()
            + _CORRELATION * n_sources * (n_sources - 1) / 2 * correlation_penalty(codes)
            + _BENDING / n_parts * (weights[n_sources:] ** 2).sum()
            + 0.01 * (spread.log() ** 2).sum()
        )
        if self._moves is not None:
            loss = loss + _IMPURITY * _impurity(inverses @ self._moves, grams)
        return loss, dependence


def _impurity(moves: Tensor, grams: Tensor) -> Tensor:
    """A soft count of the kinds of movement that the sources make."""
    shares = (moves**2 / grams.diagonal(dim1=1, dim2=2)[:, :, None]).mean(dim=0)
    rest = shares[:, len(KINDS) :].sum(dim=1, keepdim=True)
    return ((torch.cat([shares[:, : len(KINDS)], rest], dim=1) + 1e-3) ** 0.25).sum()


def _surprise(codes: Tensor) -> Tensor:
    """(parts,): minus the log densities of the standardised codes, by a binned kernel estimate."""
    n_parts, n_sources = codes.shape
    step = 12 / _BINS
    place = ((codes.nan_to_num() + 6) / step).clamp(1, _BINS - 2.001)
    middle = place.detach().round()
    off = place - middle
    # Quadratic spline weights keep the estimate smooth for the line search.
    shares = torch.stack([(0.5 - off) ** 2 / 2, 0.75 - off**2, (0.5 + off) ** 2 / 2], dim=2)
    grid = torch.arange(_BINS, device=codes.device)
    bins = middle.long()[:, :, None] + grid[:3] - 1 + _BINS * grid[:n_sources, None]
    counts = codes.new_zeros(n_sources * _BINS).index_put((bins,), shares, accumulate=True)
    bandwidth = 0.7 * n_parts**-0.2
    kernel = torch.exp(-(((grid[:, None] - grid).to(codes.dtype) * step / bandwidth) ** 2) / 2)
    density = counts.view(n_sources, _BINS) @ kernel / (n_parts * bandwidth * np.sqrt(2 * np.pi))
    return -(density.flatten()[bins] * shares).sum(dim=2).log().sum(dim=1)  # type: ignore[no-any-return]


def _soft_log(volume: Tensor, floor: float = 0.05) -> Tensor:
    """Goes on steeply but finitely where the map folds, so that a line search can back out."""
    return volume.clamp(min=floor).log() + (volume - floor).clamp(max=0) / floor
