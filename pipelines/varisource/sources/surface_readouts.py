"""What a move along a source does to a surface, in physical terms."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from varisource.models.surface_movements import DEFORMING, OF_A_PLANE, RIGID, Sheet, sheet_of
from varisource.scans import Array
from varisource.sources.readouts import Readout
from varisource.sources.surface_travel import travel

if TYPE_CHECKING:
    from varisource.prepare.surfaces.recipe import SurfaceRecipe

_STEPS = 8
_EXPLAINED_ENOUGH = 0.75
_WORTH_SAYING = 0.1  # of the change's energy
_MOST_READOUTS = 3
_OF_A_FEATURE = ("move_x", "move_y", "size_x", "size_y", "turn")
_MAY_TRAVEL = ("move_x", "move_y", "region", "bulge")
_FAR = 1.5  # samples
_LARGEST_FEATURE = 0.5  # of the samples
_MOST_OF_IT = 0.7
_FACING_UP = 0.7
_ALIKE = 0.75  # changes this close in size are told in a fixed order, so a refit keeps the sign


def measure(recipe: "SurfaceRecipe", path: Array) -> list[Readout]:
    """The main changes along `path` (steps, points), the most telling first."""
    return measure_sheet(sheet_of(recipe), path, registered=recipe.reference is not None)


def measure_between(recipe: "SurfaceRecipe", path: Array) -> list[Readout]:
    """As `measure`, where only the ends of `path` are known and the way between is a guess. A long
    move would be misread from that, so the ends are also registered."""
    found, sheet = measure(recipe, path), sheet_of(recipe)
    if found[0].kind not in _MAY_TRAVEL:
        return found
    ends = recipe.shapes((sheet.smoothing @ path[[0, -1]].T).T)
    moved = travel(*ends)
    if moved is None or np.linalg.norm(moved[0]) < _FAR * recipe.step:
        return found
    (across, along), (x, y) = moved
    at = None if found[0].at is None else (x - across / 2, y - along / 2)
    moves = [
        Readout(kind="move_x", amount=across, at=at),
        Readout(kind="move_y", amount=along, at=at),
    ]
    said = [each for each in moves if each.amount**2 > _WORTH_SAYING * (across**2 + along**2)]
    return sorted(said, key=lambda each: -abs(each.amount))


def measure_sheet(sheet: Sheet, path: Array, *, registered: bool) -> list[Readout]:
    """Registration adds a rigid movement to any change of shape, so there none is reported."""
    path = np.asarray(path, float)[np.unique(np.linspace(0, len(path) - 1, _STEPS + 1).astype(int))]
    everywhere = np.ones(len(sheet.samples), bool)
    whole = _Steps.along(sheet, path, everywhere)
    if registered:
        whole = whole.less_rigid(sheet.samples)
    change = whole.changes.sum(axis=0)
    energy = (whole.changes**2).sum(axis=0)
    if not energy.any():
        return _regions(sheet, change)

    window, centre = _where(sheet.samples, energy)
    if window.mean() <= _LARGEST_FEATURE:
        local = _Steps(_Steps.along(sheet, path, window).effects, whole.changes[:, window])
        found = local.explain(_OF_A_FEATURE)
        # A boss that grows taller also spreads at its foot, which a width alone can imitate.
        if found and found[0].kind.startswith("size") and local.explain(("size_z",)):
            return _regions(sheet, change)
        if found:
            return [item.model_copy(update={"at": centre}) for item in found]
    found = whole.explain(DEFORMING, RIGID) if registered else whole.explain(RIGID + DEFORMING)
    return found or _regions(sheet, change)


@dataclass(frozen=True)
class _Steps:
    """A path taken step by step, since a long move is not linear. Smoothed against noise."""

    effects: dict[str, Array]  # by kind: (steps, points)
    changes: Array  # (steps, points)

    @classmethod
    def along(cls, sheet: Sheet, path: Array, within: Array) -> Self:
        each = [sheet.effects(vector, within) for vector in (path[1:] + path[:-1]) / 2]
        effects = {kind: np.stack([step[kind] for step in each]) for kind in each[0]}
        # Taking slopes has blurred the effects, and a shift would read long unless these are too.
        changes = sheet.smoothing @ np.diff(path, axis=0).T
        return cls(effects, (changes + sheet.smoothing @ changes)[within].T / 2)

    def less_rigid(self, samples: Array) -> "_Steps":
        """Less the movement that the whole part makes. Where the change is local only the rest
        of the part has a say, since one rib may be most of the slope that shows a shift."""
        voters = np.ones(len(samples), bool)
        energy = (self._less(OF_A_PLANE, voters) ** 2).sum(axis=0)
        if energy.any() and (window := _where(samples, energy)[0]).mean() <= _LARGEST_FEATURE:
            voters = ~window
        return _Steps(self.effects, self._less(RIGID, voters))

    def _less(self, kinds: tuple[str, ...], voters: Array) -> Array:
        """By least absolute deviations, so that what lies away from a local change stands still."""
        effects = np.stack([self.effects[kind] for kind in kinds])
        design = effects[:, :, voters].reshape(len(kinds), -1)
        unseen = (effects[:, :, ~voters] ** 2).sum(axis=(1, 2))
        rest = changes = self.changes[:, voters].ravel()
        floor = 1e-3 * np.abs(self.changes).max() + 1e-150
        for _ in range(12):
            weights = 1 / np.maximum(np.abs(rest), floor)
            weighted = design * weights
            # The ridge holds back a movement that the voters hardly show.
            gram = weighted @ design.T + np.diag(0.01 * weights.mean() * unseen)
            amounts = np.linalg.lstsq(gram, weighted @ changes, rcond=1e-9)[0]
            rest = changes - amounts @ design
        return np.asarray(self.changes - np.tensordot(amounts, effects, 1))

    def explain(self, kinds: tuple[str, ...], unsaid: tuple[str, ...] = ()) -> list[Readout]:
        """The fewest of `kinds` that account for the change, or none if a few of them don't."""
        names = [*unsaid, *kinds]
        design = np.stack([self.effects[kind].ravel() for kind in names])
        changes = self.changes.ravel()
        gram, moments = design @ design.T, design @ changes
        # The ridge silences a movement that the shape can't show, such as a plane's along itself.
        gram += 1e-8 * len(changes) * np.eye(len(names))

        def fit(chosen: list[int]) -> tuple[Array, float]:
            amounts = np.linalg.solve(gram[np.ix_(chosen, chosen)], moments[chosen])
            return amounts, float(changes @ changes - amounts @ moments[chosen])

        chosen = list(range(len(unsaid)))
        total = rest = fit(chosen)[1]
        for _ in range(min(_MOST_READOUTS, len(kinds))):
            gains = {
                at: rest - fit([*chosen, at])[1] for at in range(len(names)) if at not in chosen
            }
            best = max(gains.values())
            if best <= _WORTH_SAYING * total:
                break
            chosen.append(next(at for at, gain in gains.items() if gain >= _ALIKE * best))
            rest = fit(chosen)[1]
        if rest >= (1 - _EXPLAINED_ENOUGH) * total:
            return []
        amounts = fit(chosen)[0] * len(self.changes)
        found = [Readout(kind=names[at], amount=a) for at, a in zip(chosen, amounts, strict=True)]
        return found[len(unsaid) :]


def _where(samples: Array, energy: Array) -> tuple[Array, tuple[float, float]]:
    """The samples in the ellipse that holds what changes, and its centre.

    A faint trace of another source far away would stretch it over the whole part. Then the
    strongest changes alone set it, if it still holds most of the change.
    """
    inside, centre = _ellipse(samples, energy)
    if inside.mean() > _LARGEST_FEATURE:
        core, its_centre = _ellipse(samples, (energy / energy.max()) ** 2)
        if energy[core].sum() >= _MOST_OF_IT * energy.sum():
            return core, its_centre
    return inside, centre


def _ellipse(samples: Array, energy: Array) -> tuple[Array, tuple[float, float]]:
    weights = np.where(energy > 0.04 * energy.max(), energy, 0)
    centre = np.average(samples[:, :2], axis=0, weights=weights)
    offsets = samples[:, :2] - centre
    spread = (offsets.T * weights) @ offsets / weights.sum()
    spread += (1e-4 * np.ptp(samples, axis=0).max() ** 2 + 1e-150) * np.eye(2)
    inside = np.einsum("ni,in->n", offsets, np.linalg.solve(spread, offsets.T)) <= 2.5**2
    return inside, (float(centre[0]), float(centre[1]))


def _regions(sheet: Sheet, change: Array) -> list[Readout]:
    """The highest and the lowest place, or only one of them if the other hardly moves."""
    readouts = []
    for side in (1.0, -1.0):
        top = int((side * change).argmax())
        if side * change[top] >= 0.5 * np.abs(change).max():
            summit = _summit(sheet, side * change, top)
            x, y, _ = sheet.samples[summit].mean(axis=0)
            upwards = sheet.normals[summit, 2].mean() > _FACING_UP
            kind = "region" if upwards else "bulge"
            amount = side * np.quantile(side * change[summit], 0.9)
            readouts.append(Readout(kind=kind, amount=amount, at=(x, y)))
    first, *others = sorted(readouts, key=lambda item: -abs(item.amount))
    if not first.amount:
        return [first]
    if others and abs(others[0].amount) >= _ALIKE * abs(first.amount):
        # Along a direction that a part's features are unlikely to be level with.
        return sorted(readouts, key=lambda item: -float(np.dot(item.at or 0, (1, 0.4))))
    return [first, *others]


def _summit(sheet: Sheet, heights: Array, top: int) -> Array:
    """The connected samples around `top` that are nearly as high, as the face of a boss is."""
    high = np.flatnonzero(heights >= 0.85 * heights[top])
    labels = connected_components(sheet.smoothing[high][:, high], directed=False)[1]
    return np.asarray(high[labels == labels[np.searchsorted(high, top)]])
