"""What a move along a source does to the profile, in physical terms."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from varisource.scans import Array

_EXPLAINED_ENOUGH = 0.7
_WORTH_SAYING = 0.35
_PHRASES = {
    "shift": ("{} to the right", "{} to the left"),
    "height": ("{} higher", "{} lower"),
    "width": ("{} wider", "{} narrower"),
    "tilt": ("right end {} up against the left", "right end {} down against the left"),
    "level": ("{} up as a whole", "{} down as a whole"),
    "length": ("{} longer", "{} shorter"),
    "shape": ("surface {} up", "surface {} down"),
}
_ALONG_X = ("shift", "width", "length")
_OF_THE_PEAK = ("shift", "height", "width")


class Readout(BaseModel):
    """One physical change. `at` is where it happens, if it is not the whole profile's."""

    model_config = ConfigDict(frozen=True)

    kind: str
    amount: float
    at: float | None = None


@dataclass(frozen=True)
class Units:
    x: str
    z: str


def measure(x: Array, path: Array, lengths: Array) -> list[Readout]:
    """The main changes along `path` (steps, points), the most telling first."""
    change = path[-1] - path[0]
    readouts, explained = _decompose(x, path)
    if explained < _EXPLAINED_ENOUGH:
        # Perhaps one small feature moves, while the rest of the profile stays.
        energy = np.cumsum((np.diff(path, axis=0) ** 2).sum(axis=0))
        low, middle, high = np.searchsorted(energy, energy[-1] * np.array([0.05, 0.5, 0.95]))
        if 4 <= high - low <= len(x) / 2:
            window = slice(max(low - 2, 0), high + 3)
            local, explained = _decompose(x[window], path[:, window])
            readouts = [item.model_copy(update={"at": float(x[middle])}) for item in local]
    if explained < _EXPLAINED_ENOUGH:
        largest = int(np.abs(change).argmax())
        readouts = [Readout(kind="shape", amount=change[largest], at=x[largest])]
    if abs(lengths[-1] - lengths[0]) > 0.05 * np.ptp(x) * _relative_size(path):
        readouts.insert(0, Readout(kind="length", amount=lengths[-1] - lengths[0]))
    return readouts


def name(readouts: list[Readout], units: Units) -> str:
    kinds = " and ".join(item.kind for item in readouts[:2])
    return kinds.capitalize() + _place(readouts[:2], units)


def describe(readouts: list[Readout], units: Units) -> str:
    """For example "peak 0.14 mm to the right"."""
    phrases = []
    for item in readouts:
        unit = units.x if item.kind in _ALONG_X else units.z
        phrase = _PHRASES[item.kind][item.amount < 0].format(quantity(abs(item.amount), unit))
        named = any(text.startswith("peak") for text in phrases) or item.at is not None
        phrases.append(f"peak {phrase}" if item.kind in _OF_THE_PEAK and not named else phrase)
    return ", ".join(phrases) + _place(readouts, units)


def quantity(value: float, unit: str, digits: int = 2) -> str:
    number = np.format_float_positional(value, digits, unique=False, fractional=False, trim="-")
    return f"{number} {unit}".strip()


def _place(readouts: list[Readout], units: Units) -> str:
    at = readouts[-1].at
    return "" if at is None else f" near x = {quantity(at, units.x, 3)}"


def _relative_size(path: Array) -> float:
    """How far the shape moves, against how much shape there is."""
    travelled = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    return float(travelled / max(np.linalg.norm(path[0] - path[0].mean()), travelled, 1e-300))


def _decompose(x: Array, path: Array) -> tuple[list[Readout], float]:
    """Regress each small step on the ways in which the current shape could move or stretch."""
    kinds = ("shift", "height", "width", "tilt", "level")
    amounts, sizes = np.zeros(len(kinds)), np.zeros(len(kinds))
    unexplained = total = 0.0
    for before, after in zip(path[:-1], path[1:], strict=True):
        effects = _effects(x, (before + after) / 2)
        norms = np.linalg.norm(effects, axis=0).clip(min=1e-300)
        # The cut-off drops an effect that only repeats another, as on a straight profile.
        weights = np.linalg.lstsq(effects / norms, after - before, rcond=0.02)[0]
        amounts += weights / norms
        sizes += weights
        unexplained += ((after - before - effects / norms @ weights) ** 2).sum()
        total += ((after - before) ** 2).sum()
    order = np.argsort(-np.abs(sizes))
    order = order[np.abs(sizes[order]) >= _WORTH_SAYING * np.abs(sizes).max()]
    readouts = [Readout(kind=kinds[i], amount=amounts[i]) for i in order[:3]]
    return readouts, 1 - unexplained / total if total else 1.0


def _effects(x: Array, shape: Array) -> Array:
    """(points, 5): the change for one unit of shift, peak height, half-height width, tilt, level."""
    ends = max(1, len(x) // 20)
    feature = shape - (shape[:ends].mean() + shape[-ends:].mean()) / 2
    peak = feature[np.abs(feature).argmax()]
    slope = np.gradient(shape, x)
    body = np.abs(feature) >= abs(peak) / 2
    width = np.gradient(x)[body].sum()
    from_centre = x - np.average(x, weights=slope**2 + 1e-300)
    return np.column_stack(
        [
            -slope,
            feature / (peak or 1),
            -from_centre * slope / width,
            (x - x.mean()) / np.ptp(x),
            np.ones_like(x),
        ]
    )
