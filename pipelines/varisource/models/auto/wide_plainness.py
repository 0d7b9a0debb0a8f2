"""The plain movements of a surface, as far as a fit's effects can make them."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn.functional import normalize

from varisource.models.auto.plainness import View
from varisource.models.base import Training
from varisource.models.compute import to_array, to_tensor
from varisource.models.surface_movements import DEFORMING, OF_A_PLANE, RIGID, Sheet, sheet_of
from varisource.scans import Array

_PLACES = 800
_RIPPLE = 0.003  # of the effects' energy: what condensing and registration spread over a surface
_FITS = 0.8  # the share of a movement that the effects must be able to make
_MOSTLY = 0.6  # of an effect must be a movement, for that to be taken from it
_STIRRED = 0.03  # of the largest leverage
_MOST_REGIONS = 8
_OF_A_REGION = ("move_x", "move_y", "size_x", "size_y")


class _WideView(View):
    """Its last movement is of a single place, which is as good as none."""

    def nearest(self, mixings: Tensor) -> Tensor:
        """Taking a level from a boss would spread the boss over the whole part."""
        cosines, nearest = (normalize(mixings @ self.effects, dim=-1) @ self.plain.T).abs().max(-1)
        return nearest.where(cosines**2 > _MOSTLY, len(self.plain) - 1)


def wide_view(
    middle: Tensor, given: Tensor, errors: Tensor, n_parts: int, training: Training
) -> View:
    """The effects `given` (sources, features) on the `middle` part, at some places. Half of those
    are chosen where the effects are, since a feature may be a small part of a surface."""
    effects, typical, recipe = to_array(given), to_array(middle), training.surface
    if training.condensing:
        mean, components = training.condensing
        effects, typical = effects @ components.T, mean + components @ typical
    noise = (training.beyond + float(errors.square().sum(dim=1).mean())) / len(typical) / n_parts
    plain = [np.ones(len(typical))]
    if recipe:
        sheet = sheet_of(recipe)
        effects, noise = (sheet.smoothing @ effects.T).T, noise / 3
        plain = list(_movements(sheet, typical, effects, recipe.reference is not None))
    leverage = _leverage(effects * training.weights)
    chances = leverage / leverage.sum() + 1 / len(leverage)
    places = training.rng.choice(len(chances), _PLACES, p=chances / chances.sum())
    seen, movements = (
        to_tensor(np.array(each)[:, places], given.device).to(given) for each in (effects, plain)
    )
    noises = noise / np.broadcast_to(training.weights, len(typical))[places] ** 2
    floor = to_tensor(noises, given.device).to(given) + _RIPPLE * seen.square().mean() + 1e-20
    movements = torch.cat([movements, torch.eye(1, _PLACES).to(movements)])
    prices = seen.new_zeros(len(movements))
    return _WideView(seen, normalize(movements), prices, floor, doubt=0.0)


def _movements(sheet: Sheet, typical: Array, effects: Array, registered: bool) -> Iterator[Array]:
    """Registration adds some level and tilt to each, so each is given with as much of that as
    brings it nearest to the `effects` (sources, points)."""
    whole = sheet.effects(typical, np.ones(len(typical), bool))
    rigid = np.array([whole[kind] for kind in RIGID])
    yield from rigid[2:3] if registered else rigid
    span = np.linalg.qr(effects.T).Q
    free = np.array([whole[kind] for kind in OF_A_PLANE]).T[:, : len(OF_A_PLANE) * registered]
    free_beyond = free - span @ (span.T @ free)

    def within_reach(movement: Array) -> Iterator[Array]:
        beyond = movement - span @ (span.T @ movement)
        amounts = np.linalg.lstsq(free_beyond, beyond, rcond=1e-3)[0]
        own = movement - free @ np.linalg.lstsq(free, movement, rcond=1e-3)[0]
        if np.square(beyond - free_beyond @ amounts).sum() < (1 - _FITS) * own @ own:
            yield movement - free @ amounts

    for kind in DEFORMING:
        yield from within_reach(whole[kind])
    smooth = np.array(list(whole.values())).T
    local = effects.T - smooth @ np.linalg.lstsq(smooth, effects.T, rcond=1e-6)[0]
    for region in _regions(sheet, _leverage(local.T) * np.square(local).sum(axis=1) ** 0.25):
        own = sheet.effects(typical, region)
        for effect in (*(own[kind] for kind in _OF_A_REGION), own["size_x"] + own["size_y"]):
            movement = np.zeros(len(typical))
            movement[region] = effect
            yield from within_reach(movement)


def _leverage(effects: Array) -> Array:
    """(points,): a faint source counts as much as a large one."""
    return np.asarray(np.square(np.linalg.qr(effects.T).Q).sum(axis=1))


def _regions(sheet: Sheet, stirred: Array) -> Iterator[Array]:
    """(points,) bool: the connected places where most happens."""
    for _ in range(3):
        stirred = sheet.smoothing @ stirred
    inside = np.flatnonzero(stirred > _STIRRED * stirred.max())
    labels = connected_components(sheet.smoothing[inside][:, inside], directed=False)[1]
    for label in np.argsort(-np.bincount(labels, stirred[inside]))[:_MOST_REGIONS]:
        yield np.isin(np.arange(len(stirred)), inside[labels == label])
