"""Choosing the linear map of a decoder's codes under which each follows one cause.

Every kind of evidence is one term of the cost, in nats:

- correlation (eq. 5.8) keeps the map near a rotation of the whitened codes;
- plainness favours effects that are plain movements, or at least local, in few channels;
- tangents (eq. 5.4) favour effects that are orthogonal;
- skewness and kurtosis pin down causes that are not normal;
- persistence in time pins down causes that wander at different paces.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from varisource.models.auto.plainness import Channels, View
from varisource.models.compute import to_tensor
from varisource.models.penalties import cosines

_SLACK = (0.1, 0.003)  # the share of an effect that counts as nothing, at the start and the end
_FAR_FROM_NORMAL = 0.03  # nats per part; moments overrate anything beyond
_BOUNDED = 0.06  # but they underrate short tails, which no misfit can fake
_LAGS = (1, 4, 16)
_STARTS = 24
_STEPS = 48
_CHOOSE_EVERY = 4
_FIRST_TURN, _LAST_TURN = 0.12, 0.004
_SHEAR = 0.1  # of a turn: correlation makes the cost far steeper that way
_TRIAL_TURNS = (-0.55, -0.35, 0.35, 0.55, torch.pi / 4)
_SETTLING_ROUNDS = 3
_CHANCE = 15.0  # the lead in nats that the codes' own terms can reach by chance or by a bend
_MARGIN = 5.0  # and that which their effects can, even if they are plain


class Unmixing:
    """A mixing (sources, sources) makes the sources' effects from those of the whitened codes."""

    def __init__(
        self,
        codes: Tensor,
        evidence: float,
        metric: Tensor,
        tangents: float,
        views: list[list[View]],
        channels: Channels | None,
    ) -> None:
        """`codes` (parts, sources) are in time order, and count as `evidence` independent parts.
        `metric` (sources, sources) holds the mean inner products of their effects, and
        `tangents` weighs their slant. `views` are those of each channel."""
        n_parts, centred = len(codes), codes - codes.mean(dim=0)
        root = torch.linalg.cholesky((centred.T @ centred).double() / n_parts)
        colour = root.T.to(codes)
        self._metric, self._tangents = colour @ metric @ colour.T, tangents
        views = [[replace(view, effects=colour @ view.effects) for view in own] for own in views]
        self._views, self._heights = [v for own in views for v in own], [own[0] for own in views]
        self._plainness = len(views) / max(len(self._views), 1)
        self._channels = channels and replace(channels, grams=colour @ channels.grams @ colour.T)
        self.as_given = torch.linalg.inv(root).T.to(codes)  # the mixing that undoes the whitening
        self._codes = codes = centred @ self.as_given
        pairs = (codes[:, :, None] * codes[:, None]).flatten(1)
        self._third, self._fourth = pairs.T @ codes / n_parts, pairs.T @ pairs / n_parts
        self._lagged = torch.stack([codes[lag:].T @ codes[:-lag] / n_parts for lag in _LAGS])
        carried = self._lagged[0].diagonal().square().mean()  # parts that repeat say less
        self._evidence = evidence * (1 - carried) / (1 + carried)

    def search(self, rng: np.random.Generator) -> Tensor:
        """The best mixing that the principal axes, or any of some random turns, lead to."""
        count = len(self._metric)
        starts = to_tensor(rng.normal(size=(_STARTS, count, count)), self._codes.device)
        starts = torch.linalg.qr(starts).Q.to(self._codes)
        starts[0] = torch.linalg.eigh(self._metric)[1].T
        return self._best(self._descend(starts))

    def settle(self, mixing: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The readers (codes, sources) of the best mixing that turning a pair halfway leads to,
        with each source's agreement with its likeliest rivals, and the source it then mixes with.
        """
        others = mixing[None]
        for _ in range(_SETTLING_ROUNDS):
            best = self._best(others)
            found = self._descend(torch.cat([best[None], _turned(best, torch.pi / 4)]))
            best = self._best(found)
            others = torch.cat([found, *(_turned(best, angle) for angle in _TRIAL_TURNS)])
            behind = self._final_cost(others) - self._final_cost(best[None])
            if behind.min() > -1:
                break
        agreement = (_readers(best) @ _readers(others).mT).abs()
        changes = 1 - agreement.amax(dim=2) + 1e-6
        margins = self._margins(best) if self._views else 0 * best[0]
        margin = _MARGIN + changes @ margins / changes.sum(dim=1)
        in_codes = self._dependence(_readers(others)) - self._dependence(_readers(best))
        leads = (behind - in_codes) / margin + in_codes / _CHANCE
        doubts = changes * torch.exp(-leads.clamp(min=0))[:, None]
        doubt, rival = doubts.max(dim=0)
        sources = torch.arange(len(best), device=best.device)
        blend = agreement[rival, :, agreement[rival, sources].argmax(dim=1)]
        return self.as_given @ _readers(best).T, 1 - doubt, blend.fill_diagonal_(0).argmax(dim=1)

    def _margins(self, mixing: Tensor) -> Tensor:
        """(sources,): each in the channel that it moves most."""
        sizes = torch.stack([(mixing @ view.effects).norm(dim=1) for view in self._heights])
        margins = torch.stack([view.margins(mixing) for view in self._heights])
        return margins.gather(0, sizes.argmax(dim=0, keepdim=True))[0]

    def _best(self, mixings: Tensor) -> Tensor:
        return mixings[self._final_cost(mixings).argmin()]

    def _final_cost(self, mixings: Tensor) -> Tensor:
        return self._cost(mixings, self._nearest(mixings), _SLACK[1])

    def _nearest(self, mixings: Tensor) -> list[Tensor]:
        return [view.nearest(mixings) for view in self._views]

    def _cost(self, mixings: Tensor, nearest: list[Tensor], slack: float) -> Tensor:
        readers = _readers(mixings)
        mixings = mixings / (mixings * readers).sum(dim=-1, keepdim=True)
        left = [v.cost(mixings, near, slack) for v, near in zip(self._views, nearest, strict=True)]
        slant = cosines(mixings @ self._metric @ mixings.mT).square()
        slant = -torch.log(1.05 - slant).sum(dim=-1)
        cost = self._dependence(readers) + sum(left) * self._plainness + self._tangents * slant
        return cost + self._channels.cost(mixings, slack) if self._channels else cost

    def _dependence(self, readers: Tensor) -> Tensor:
        """The terms that the codes give alone: correlation, their distributions, and time."""
        squares = (readers[..., None] * readers[..., None, :]).flatten(-2)
        skewness = (squares @ self._third * readers).sum(dim=-1)
        kurtosis = (squares @ self._fourth * squares).sum(dim=-1) - 3
        negentropy = skewness**2 / 12 + kurtosis**2 / 48
        persistence = (squares @ self._lagged.flatten(1).T).square().mean(dim=-1) / 2
        gained = _FAR_FROM_NORMAL * torch.log1p(negentropy / _FAR_FROM_NORMAL)
        gained = gained + _BOUNDED * kurtosis.clamp(max=0) ** 4 + persistence
        return -self._evidence * (readers.slogdet()[1] + gained.sum(dim=-1))

    def _descend(self, starts: Tensor) -> Tensor:
        """All the starts at once, by ever smaller turns, as the slack narrows. A start in
        a narrow valley is shaken out of it, so the first one is returned as well."""
        mixings = starts
        momentum, scale = torch.zeros_like(mixings), torch.zeros_like(mixings[:, :1, :1])
        for step in range(_STEPS):
            done = step / (_STEPS - 1)
            slack = _SLACK[0] * (_SLACK[1] / _SLACK[0]) ** done
            if step % _CHOOSE_EVERY == 0:
                nearest = self._nearest(mixings)
            trial = mixings.clone().requires_grad_()
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad(self._cost(trial, nearest, slack).sum(), trial)
            gradient = gradient @ mixings.mT
            gradient = gradient - gradient.mT + _SHEAR * (gradient + gradient.mT)
            momentum = momentum.lerp(gradient, 0.3)
            scale = scale.lerp(
                gradient.square().mean(dim=(1, 2), keepdim=True), max(0.2, 1 / (step + 1))
            )
            turn = _FIRST_TURN * (_LAST_TURN / _FIRST_TURN) ** done
            mixings = torch.linalg.matrix_exp(-turn * momentum / (scale + 1e-12).sqrt()) @ mixings
        return torch.cat([mixings, starts[:1]])


def _readers(mixings: Tensor) -> Tensor:
    """Rows of length 1 that read each source off the whitened codes."""
    return normalize(torch.linalg.inv_ex(mixings)[0].mT, dim=-1)


def _turned(mixing: Tensor, angle: float) -> Tensor:
    """(pairs, sources, sources): `mixing` with each pair of sources turned."""
    count = len(mixing)
    identity = mixing.new_ones(count).diag()
    first, second = identity[torch.triu_indices(count, count, 1, device=mixing.device)]
    planes = first[:, :, None] * second[:, None]
    mixing = mixing / (mixing * _readers(mixing)).sum(dim=-1, keepdim=True)
    return torch.linalg.matrix_exp(angle * (planes - planes.mT)) @ mixing  # type: ignore[no-any-return]
