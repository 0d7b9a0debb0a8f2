"""What a move along a source does to a profile: the one or two plain movements that fit it."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import Akima1DInterpolator
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from varisource.models.plain_movements import Movement, of_features, of_sections, of_whole_part
from varisource.scans import Array
from varisource.sources.morphing import morph
from varisource.sources.profile_features import PROMINENT, feature_of
from varisource.sources.readouts import SHAPE, WHOLE, Readout

_FEWEST_POINTS, _MOST_POINTS = 5, 321
_CLOSE, _LOOSE = 0.03, 0.25  # the share of a change that its movements may leave
_NEAR = 0.025  # of the range of x
_TRAVELS = 0.6  # the share of a path's bend that a travelling feature must account for
_WORTH_SAYING = 0.3  # of the larger movement's effect
_RIDGE = 0.01  # the share of a change that counts as nothing, so that no two movements cancel
_OVERLAP = 0.5  # the cosine from which two movements of one kind are of the same feature
# Prices, in the log of what is left: of a second movement, of a place for it that is not the
# first one's, of a stretch in place of the whole part, and of that stretch's length.
_SECOND, _ELSEWHERE, _LOCAL, _LONG = 0.5, 0.8, 0.1, 0.5
_EXPECTED = 0.4  # taken off the price, and less than that of a second movement
_TOLD_APART = 0.35  # the cosine up to which two movements are fitted to scans unexpectedly
_FAMILY = {"gain": "height", "stretch": "width"}
_SUMMIT = 0.9  # of an effect's height


def measure(x: Array, path: Array, lengths: Array) -> list[Readout]:
    """The main changes along `path` (steps, points), the most telling first."""
    readouts, left = _plain(x, path)
    if left > _LOOSE:
        readouts = [largest_change(x, path)]
    if left > _CLOSE and readouts[0].kind != "shift":
        readouts = _travel(x, path) or readouts
    return _lengthening(x, path, lengths) + readouts


def measure_between(
    x: Array, path: Array, lengths: Array, expected: Sequence[Readout]
) -> list[Readout]:
    """As `measure`, where only the ends of `path` are known and the way between is a guess.

    A feature that has moved by more than its own width must travel on the way, or the move would
    be misread. The guess may have it fade out and in, so the ends are also registered.
    Of movements that fit about as well, those like the `expected` are preferred.
    """
    # Past a curve's end there is only its last height, which says nothing.
    longer, shared = _lengthening(x, path, lengths), x - x[0] <= lengths.min()
    if longer:
        least = _WORTH_SAYING * abs(longer[0].amount) / np.ptp(x)
        if shared.sum() < _FEWEST_POINTS or _relative_size(path[[0, -1]][:, shared]) < least:
            return longer
        x, path = x[shared], path[:, shared]
    ways = path, morph(x, path[0], path[-1], len(path))
    readouts, left = min((_plain(x, way, expected) for way in ways), key=lambda fit: fit[1])
    if left > _LOOSE:
        readouts = [largest_change(x, path)]
    return longer + [_from_the_start(each, float(np.ptp(x))) for each in readouts]


def _from_the_start(readout: Readout, extent: float) -> Readout:
    """A stretch compounds along the way, and is told against the part as it was."""
    if readout.kind != "stretch":
        return readout
    return readout.model_copy(update={"amount": extent * math.expm1(readout.amount / extent)})


def _lengthening(x: Array, path: Array, lengths: Array) -> list[Readout]:
    longer = lengths[-1] - lengths[0]
    is_clear = abs(longer) > 0.05 * np.ptp(x) * _relative_size(path)
    return [Readout(kind="length", amount=longer, feature=WHOLE)] if is_clear else []


def largest_change(x: Array, path: Array) -> Readout:
    change = path[-1] - path[0]
    most = int(np.abs(change).argmax())
    return Readout(kind="shape", amount=change[most], at=_rounded(x[most], x), feature=SHAPE)


def _plain(
    x: Array, path: Array, expected: Sequence[Readout] | None = None, whole: bool = False
) -> tuple[list[Readout], float]:
    """The movements that fit best, and the share of the change that they leave.

    A movement's effect is linear in the profile, so its effects all along the path add up to
    its effect on the path's mean. That holds for a long move too.
    """
    even = np.linspace(x[0], x[-1], min(4 * len(x), _MOST_POINTS))
    curves = np.stack([np.trapezoid(path, axis=0) / (len(path) - 1), path[-1] - path[0]])
    beyond = np.pad(curves, [(0,), (len(x),)], "reflect", reflect_type="odd")  # keeps end slopes
    curves = gaussian_filter1d(beyond, len(x) / len(even))[:, len(x) : -len(x)]
    profile, change = Akima1DInterpolator(x, curves, 1, method="makima")(even)
    relief = (profile - profile[0]).astype(np.float32)
    movements = [*of_whole_part(profile)]
    movements += [] if whole else [*of_features(relief), *of_sections(relief)]
    movements = [each for each in movements if each.kind != "spread"]  # it is told as two
    chosen = _choose(movements, _normalised(change).astype(np.float32), expected)
    effects = np.stack([movement.effects[row] for movement, row in chosen], dtype=np.float64)
    amounts = np.linalg.lstsq(effects.T, change)[0]
    left = np.square(change - amounts @ effects).sum() / (change @ change) if change.any() else 1
    heights = np.ones(len(chosen))
    for n, (movement, _) in enumerate(chosen):
        if movement.kind in ("height", "gain"):
            fitted = amounts[:, None] * effects
            alone = np.interp(even, x, path[-1] - path[0]) - fitted.sum(axis=0) + fitted[n]
            heights[n] = _height_against(fitted[n], alone)
    sizes = abs(amounts) * np.linalg.norm(effects, axis=1)
    first, *others = (
        _readout(even, *chosen[n]).times(float(amounts[n] * heights[n]))
        for n in np.argsort(-sizes, kind="stable")
    )
    if others and _alike(first, others[0], np.ptp(x)):
        if expected is not None and first.amount * others[0].amount < 0 and not whole:
            return _plain(x, path, expected, whole=True)  # both sides of a step went the same way
        first = first.model_copy(update={"amount": first.amount + others.pop().amount})
    said = [first, *others] if sizes.min() >= _WORTH_SAYING * sizes.max() else [first]
    return said, float(left)


def _height_against(fitted: Array, change: Array) -> float:
    """A fit that is smoothed, or cut off at a stretch's ends, falls short of a sharp summit."""
    summit = fitted * (np.abs(fitted) >= _SUMMIT * np.abs(fitted).max())
    return float(summit @ change / (summit @ summit)) if summit.any() else 1.0


def _alike(first: Readout, second: Readout, extent: float) -> bool:
    """As when a step grows both upwards and downwards, which is one movement."""
    apart = np.abs(np.subtract(first.at or 0, second.at or 0)) > _NEAR * extent
    return (first.kind, first.feature) == (second.kind, second.feature) and not apart


def _choose(
    movements: list[Movement], change: Array, expected: Sequence[Readout] | None
) -> list[tuple[Movement, int]]:
    """The one or two, each with its stretch, that leave least of `change` for their prices."""
    counts = [len(each.effects) for each in movements]
    owners = np.repeat(np.arange(len(counts)), counts)
    names = [each.kind for each in movements]
    kinds = np.array([names.index(kind) for kind in names])[owners]
    stretches = np.concat([np.arange(count) for count in counts])
    shares = np.concat([each.shares for each in movements])
    places, prices = np.where(shares > 0, stretches, -1), _LOCAL * (shares > 0) + _LONG * shares
    doubts = np.concat([each.doubts for each in movements]).clip(max=1)
    prices -= np.log((1 - doubts**2).clip(min=1e-9))
    known = np.zeros(len(shares), dtype=bool)
    for each in expected or ():
        like = [_FAMILY.get(name, name) == _FAMILY.get(each.kind, each.kind) for name in names]
        known |= np.array(like)[owners] & ((shares > 0) == (each.at is not None))
    prices -= _EXPECTED * known
    effects = _normalised(np.concat([each.effects for each in movements], dtype=np.float32))
    fits = effects @ change
    alone = np.log(1 - fits**2 / (1 + _RIDGE)) + prices
    # From the best of each kind, find its best partner, and then that one's.
    seconds = np.array([np.where(owners == n, alone, np.inf).argmin() for n in range(len(names))])
    for _ in range(2):
        firsts = seconds[:, None]
        cosines = effects[seconds] @ effects.T
        explained = (1 + _RIDGE) * (fits[firsts] ** 2 + fits**2) - 2 * cosines * fits[firsts] * fits
        costs = np.log(1 - explained / ((1 + _RIDGE) ** 2 - cosines**2)) + prices[firsts] + _SECOND
        costs += (places != places[firsts]) * (_ELSEWHERE + prices)
        repeats = (kinds == kinds[firsts]) & (places != places[firsts]) & (abs(cosines) > _OVERLAP)
        if expected is not None:  # a few scans can't share a change between two like effects
            repeats |= (abs(cosines) > _TOLD_APART) & ~(
                known & known[firsts] & (kinds != kinds[firsts])
            )
        costs[repeats] = np.inf
        costs, seconds = costs.min(axis=1), costs.argmin(axis=1)
    best = costs.argmin()
    rows = [alone.argmin()] if alone.min() <= costs[best] else [firsts[best, 0], seconds[best]]
    return [(movements[owners[row]], int(stretches[row])) for row in rows]


def _normalised(rows: Array) -> Array:
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def _readout(x: Array, movement: Movement, stretch: int) -> Readout:
    """For the movement's effect as it stands. A profile that is one feature is named for it."""
    kind, effect = movement.kind, movement.effects[stretch]
    feature = feature_of(x, movement.outlines[stretch])
    name, at = feature.name, _rounded(feature.at, x) if movement.shares[stretch] else None
    if kind == "level" and at is not None:
        first, last = (_rounded(end, x) for end in x[effect > 0][[0, -1]])
        return Readout(kind=kind, amount=1, at=first, until=last, feature="section")
    if kind == "gain" and abs(effect[0]) < PROMINENT * np.ptp(effect):
        kind = "height"  # on a base near zero, they are the same
    if kind == "gain" and np.ptp(effect) < PROMINENT * abs(effect[0]):
        return Readout(kind="level", amount=effect.mean(), feature=WHOLE)  # as on a flat profile
    if at is None and not (feature.stands_alone and kind in ("shift", "height", "width")):
        kind, name = {"height": "gain", "width": "stretch"}.get(kind, kind), WHOLE
    along_x = {"shift": x[1] - x[0], "width": feature.width, "stretch": np.ptp(x)}
    amount = np.abs(effect).max() if kind in ("level", "gain") else np.ptp(effect)
    return Readout(kind=kind, amount=along_x.get(kind, amount), at=at, feature=name)


def _travel(x: Array, path: Array) -> list[Readout]:
    """A feature that moves over a background of any shape, which no stretch can single out.

    The background drops out of each step, so each step is the one before it, moved along.
    """
    steps = np.diff(path[::2], axis=0)
    weights = uniform_filter1d(np.abs(path[-1] - path[0]), len(x) // 20 + 1)
    slopes = (weights * np.gradient(steps[1:] + steps[:-1], x, axis=1) / 2).ravel()
    bends = (weights * np.diff(steps, axis=0)).ravel()
    if (slopes @ bends) ** 2 <= _TRAVELS * (slopes @ slopes) * (bends @ bends):
        return []
    # Both are noisy, so a regression of one on the other would fall short.
    distance = -len(steps) * np.sign(slopes @ bends) * np.sqrt((bends @ bends) / (slopes @ slopes))
    outline = np.cumsum((path[0] - path[-1]) * np.gradient(x)) / distance
    if np.ptp(outline) > 2 * np.ptp(path):  # so short a move would take a feature that is not there
        return []
    feature = feature_of(x, outline)
    at = _rounded(feature.at, x)
    return [Readout(kind="shift", amount=distance, at=at, feature=feature.name)]


def _relative_size(path: Array) -> float:
    """How far the shape moves, against how much shape there is."""
    travelled = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    return float(travelled / max(np.linalg.norm(path[0] - path[0].mean()), travelled, 1e-300))


def _rounded(at: float, x: Array) -> float:
    """To about a hundredth of the range of x."""
    return round(float(at), 2 - int(np.log10(np.ptp(x)).round())) + 0.0
