"""How near a mix of the codes' effects comes to one plain movement."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, normalize

from varisource.models.auto.registration import blur
from varisource.models.compute import to_array, to_tensor
from varisource.models.plain_movements import plain_movements

_PLAINNESS = 30.0  # about half the independent places on a profile
_FEW_CHANNELS = _PLAINNESS / 2
_ALIKE = 0.99  # a cosine
_MOST_POINTS = 200


@dataclass(frozen=True)
class View:
    """The effects as heights or as slopes."""

    effects: Tensor  # (sources, points)
    plain: Tensor  # (movements, points), of length 1
    prices: Tensor  # (movements,): the nats that it takes to name each
    noise: Tensor  # (points,): the variance of an effect
    doubt: float = 180.0  # the lead in nats that counts for little, where nothing plain fits

    def nearest(self, mixings: Tensor) -> Tensor:
        return (mixings @ (self.effects @ self.plain.T)).abs_().argmax(dim=-1)

    def margins(self, mixing: Tensor) -> Tensor:
        """(sources,): the less plain a source is, the less the lead of its movement means."""
        explained = (normalize(mixing @ self.effects) @ self.plain.T).square().amax(dim=1)
        return self.doubt * (1 - explained)

    def cost(self, mixings: Tensor, chosen: Tensor, slack: float) -> Tensor:
        """The log of what the `chosen` movements leave, point by point. Where none fits, this
        favours effects that are local."""
        nearest, energy = self.plain[chosen], self.effects.square().sum(dim=0)
        effects = mixings @ self.effects
        floor = self.noise + slack**2 * (energy + 0.1 * energy.mean())
        with torch.no_grad():
            amounts = (effects * nearest).sum(dim=-1, keepdim=True)
            weights = nearest / (effects - amounts * nearest).square_().add_(floor)
            amounts = (weights * effects).sum(dim=-1) / (weights * nearest).sum(dim=-1)
        left = effects - amounts[..., None] * nearest
        costs = _PLAINNESS * (left.square() + floor).log().mean(dim=-1) + self.prices[chosen]
        return costs.sum(dim=-1)


@dataclass(frozen=True)
class Channels:
    """Within each channel any mix of two causes may look plain, but it moves more channels."""

    grams: Tensor  # (channels, sources, sources): the inner products of the effects
    noise: Tensor  # (channels,): the energy of an effect's error

    def cost(self, mixings: Tensor, slack: float) -> Tensor:
        energies = torch.einsum("...sa,cab,...sb->...sc", mixings, self.grams, mixings)
        floor = self.noise + slack**2 * self.grams.diagonal(dim1=1, dim2=2).sum(dim=1) + 1e-20
        return _FEW_CHANNELS * (energies + floor).log().mean(dim=-1).sum(dim=-1)


def profile_views(typical: Tensor, effects: Tensor, noise: Tensor) -> list[View]:
    """`effects` (sources, points) are those on the `typical` part, and `noise` (any, points) is
    like their errors."""
    # The mean of deviations from a nominal shape has no features, only what chance left in it.
    typical = typical * (typical.var() > effects.square().sum(dim=0).mean() / 10)
    pool = partial(avg_pool1d, kernel_size=-(-len(typical) // (2 * _MOST_POINTS)))
    plain = plain_movements(to_array(pool(typical[None])[0]))
    curves = pool(effects), *(to_tensor(each, typical.device) for each in plain), pool(noise)
    n_points = curves[0].shape[1]
    every, width = -(-n_points // _MOST_POINTS), max(n_points / _MOST_POINTS, 0.7)
    heights = [blur(each, width)[:, ::every] for each in curves]
    return [_view(*heights), _view(*(each.diff() for each in heights))]


def _view(effects: Tensor, whole: Tensor, local: Tensor, noise: Tensor) -> View:
    """Only the third of the movements that the effects can make best is kept."""
    plain = normalize(torch.cat([whole, local]), eps=1e-20)
    plain = plain[(plain @ torch.linalg.qr(effects.T).Q).norm(dim=1).topk(len(plain) // 3).indices]
    # One of thousands of stretches fits by chance sooner than one of the whole part's movements.
    is_local = (plain @ normalize(whole, eps=1e-20).T).abs().amax(dim=1) < _ALIKE
    prices = is_local * math.log(len(local) / len(whole))
    return View(effects, plain, prices, noise.square().mean(dim=0) + 1e-20)
