"""Changing the codes on a fitted surface until each follows one cause.

The surface stays where it is. A small smooth map of the codes is trained under several penalties,
because no one of them decides every case:

- tangents (eq. 5.4) pin down normal sources, which independence can't;
- correlation (eq. 5.8) and mutual information pin down oblique ones, which tangents can't;
- unevenness keeps the map from twisting the codes just to satisfy those;
- impurity breaks the ties that remain, in favour of a plain shift, height, width or tilt, or on a
  surface of sources that each keep to a small region.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import ortho_group
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from varisource.models.auto.warps import even_pace, polynomials, standardise
from varisource.models.compute import to_array, to_tensor
from varisource.models.movements import KINDS
from varisource.models.optimise import minimise
from varisource.models.penalties import correlation_penalty, cosines

# Weights are in nats per part, the unit of the mutual information.
_CORRELATION = 0.5
_UNEVEN = 0.2
_EXTENT = 3.0  # times the weight of impurity
_BENDING = 200.0  # divided by the parts, as a prior is: few parts allow only a near-linear map
_HALF_TRUST_PARTS = 100  # among few parts, much dependence is mere chance
_BINS = 96
_STEPS = 60
_TURNS = 16


@dataclass(frozen=True)
class Balance:
    tangents: float
    impurity: float
    dependence: float = 1.0
    even_pace: bool = True
    slant: Tensor | float = 0.0  # the cosine to aim each pair of tangents at


PLAIN = Balance(tangents=0.5, impurity=0.1)
ORTHOGONAL = Balance(tangents=0.5, impurity=0.0)
INDEPENDENT = Balance(tangents=0.03, impurity=0.0)
# Where a few cavities sit says little about independence, however many parts each one makes.
AMONG_CLUSTERS = Balance(tangents=0.5, impurity=0.1, dependence=0.1, even_pace=False)


@dataclass(frozen=True)
class Geometry:
    """All that separation needs to know of a surface, at each part."""

    codes: Tensor  # (parts, sources)
    metric: Tensor  # (parts, sources, sources): inner products of the tangents
    moves: Tensor | None  # (parts, sources, kinds + sources): each tangent by kind, then the rest
    maps: Tensor | None = None  # (first parts, sources, places): a surface's tangents


@dataclass(frozen=True)
class Separated:
    codes: Tensor  # (parts, sources), standardised
    balance: Balance
    strain: Tensor  # (parts,): dependence, and unevenness of the angles, up to a constant


class Separation:
    def __init__(self, geometry: Geometry, held: int | None = None) -> None:
        """With `held`, that code stays as it is, and the others are only mixed linearly."""
        spread = geometry.codes.std(dim=0)[:, None]
        self._identity = torch.diag(torch.ones_like(spread[:, 0]))
        self._codes = standardise(geometry.codes)
        self._metric = geometry.metric * spread * spread.T + 1e-12 * self._identity
        self._moves = None if geometry.moves is None else geometry.moves * spread
        self._maps = None if geometry.maps is None else geometry.maps * spread
        self._log_area = torch.logdet(self._metric) / 2
        self._terms, self._slopes = polynomials(self._codes)
        self._free = torch.ones_like(self._straight(self._identity), dtype=torch.bool)
        if held is not None:
            self._free[:, held] = self._free[len(spread) :] = False

    @property
    def weights_per_part(self) -> float:
        """What fitting the map gains by chance, by Akaike's criterion."""
        return float(self._free.sum()) / len(self._codes)

    def tangle(self, balance: Balance) -> float:
        """The loss of the codes as they are. It can be compared between surfaces."""
        return float(self._loss(self._straight(self._identity), balance)[0])

    def starts(self) -> list[Tensor]:
        """Linear maps: none, the principal axes, the independent components, and other turns."""
        free = self._free[0].nonzero()[:, 0]
        codes, metric = self._codes[:, free], self._metric.mean(dim=0)[free][:, free]
        variances, directions = torch.linalg.eigh(codes.T @ codes / len(codes))
        sigmas = variances.clamp(min=1e-9).sqrt()
        colour, whiten = directions * sigmas, directions / sigmas
        axes = torch.linalg.eigh(colour.T @ metric @ colour)[1].flip(1)
        ica = FastICA(whiten=False, random_state=0, max_iter=100, tol=1e-6)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            ica.fit(to_array(codes @ whiten @ axes))  # normal sources never converge
        independent = axes @ to_tensor(ica.components_.T, axes.device).nan_to_num()
        turns = ortho_group.rvs(len(axes), size=_TURNS, random_state=0).reshape(-1, *axes.shape)
        rotations = [axes, independent, *to_tensor(turns, axes.device)]
        block = (free[:, None], free)
        return [self._identity, *(self._identity.index_put(block, whiten @ r) for r in rotations)]

    def run(self, starts: list[Tensor], balance: Balance) -> Separated:
        """Train from the best of the linear maps `starts`."""
        start = min(
            map(self._straight, starts),
            key=lambda weights: float(self._loss(weights, balance)[0].nan_to_num(torch.inf)),
        )
        weights = start.clone().requires_grad_()
        minimise(
            lambda: self._loss(weights.where(self._free, start), balance)[0], [weights], _STEPS
        )
        weights = weights.detach() if weights.isfinite().all() else start
        inverses = torch.linalg.inv_ex(self._slopes @ weights)[0]
        speeds = (inverses @ self._metric @ inverses.mT).diagonal(dim1=1, dim2=2).sqrt()
        codes = self._terms @ weights
        codes = even_pace(codes, speeds) if balance.even_pace else standardise(codes)
        return Separated(codes, balance, self._loss(weights, balance)[1])

    def _straight(self, linear: Tensor) -> Tensor:
        bends = linear.new_zeros(self._terms.shape[1] - len(linear), len(linear))
        return torch.cat([linear, bends])

    def _loss(self, weights: Tensor, balance: Balance) -> tuple[Tensor, Tensor]:
        n_parts, n_sources = self._codes.shape
        spread = (self._terms @ weights).std(dim=0)
        weights = weights / spread
        codes, jacobians = self._terms @ weights, self._slopes @ weights
        inverses = torch.linalg.inv_ex(jacobians)[0]
        grams = inverses @ self._metric @ inverses.mT

        volume = torch.linalg.det(jacobians)
        dependence = _surprise(codes) - _soft_log(volume * volume.median().sign()) + self._log_area
        angles, log_speeds = cosines(grams), grams.diagonal(dim1=1, dim2=2).log() / 2
        swing = ((angles - angles.mean(dim=0)) ** 2).sum(dim=1)
        trust = balance.dependence * n_parts / (n_parts + _HALF_TRUST_PARTS)
        loss = (
            trust * dependence.mean()
            + _UNEVEN * (swing.mean() + log_speeds.var(dim=0).sum())
            + balance.tangents * ((angles - balance.slant) ** 2).mean(dim=0).sum()
            + trust * _CORRELATION * angles.shape[1] * correlation_penalty(codes)
            + _BENDING / n_parts * (weights[n_sources:] ** 2).sum()
            + 0.01 * (spread.log() ** 2).sum()
        )
        if balance.impurity and self._moves is not None:
            loss = loss + balance.impurity * _impurity(inverses @ self._moves, grams)
        if balance.impurity and self._maps is not None:
            loss = loss + balance.impurity * _extent(inverses[: len(self._maps)] @ self._maps)
        return loss, dependence + swing / 2


def _impurity(moves: Tensor, grams: Tensor) -> Tensor:
    """A soft count of the kinds of movement that the sources make."""
    shares = (moves**2 / grams.diagonal(dim1=1, dim2=2)[:, :, None]).mean(dim=0)
    rest = shares[:, len(KINDS) :].sum(dim=1, keepdim=True)
    shares = torch.cat([shares[:, : len(KINDS)], rest], dim=1)
    return ((shares + 1e-3) ** 0.25).sum()


def _extent(maps: Tensor) -> Tensor:
    """Grows with the share of the surface that each source moves."""
    squares = maps**2 / (maps**2).mean(dim=2, keepdim=True)
    return _EXTENT * (squares + 1e-3).sqrt().mean(dim=(0, 2)).log().sum()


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
