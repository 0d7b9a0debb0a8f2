"""What a move along a source does to a profile, and the words for that and for surfaces."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from varisource.models.movements import KINDS, decompose
from varisource.prepare.profiles.steps import find_shift
from varisource.scans import Array
from varisource.units import SAMPLES, Units, place_on_surface, quantity

_EXPLAINED_ENOUGH = 0.7
_STANDS_STILL = 0.1  # of the profile's squared slopes
_WORTH_SAYING = 0.35
_PHRASES = {
    "shift": ("{} to the right", "{} to the left"),
    "height": ("{} higher", "{} lower"),
    "width": ("{} wider", "{} narrower"),
    "tilt": ("right end {} up against the left", "right end {} down against the left"),
    "level": ("raised by {}", "lowered by {}"),
    "length": ("{} longer", "{} shorter"),
    "shape": ("{} higher", "{} lower"),
}
_ALONG_X = ("shift", "width", "length")
_OF_THE_PEAK = ("shift", "height", "width")
# On a surface: the name, then the phrases for a positive and for a negative amount.
_ON_A_SURFACE = {
    "move_x": ("shift along x", "moved {} towards +x", "moved {} towards −x"),
    "move_y": ("shift along y", "moved {} towards +y", "moved {} towards −y"),
    "move_z": ("level", "raised by {}", "lowered by {}"),
    "turn": ("turn", "turned {} anticlockwise", "turned {} clockwise"),
    "tilt_x": (
        "tilt along x",
        "+x end {} up against the other",
        "+x end {} down against the other",
    ),
    "tilt_y": (
        "tilt along y",
        "+y end {} up against the other",
        "+y end {} down against the other",
    ),
    "size_x": ("width along x", "{} wider along x", "{} narrower along x"),
    "size_y": ("width along y", "{} wider along y", "{} narrower along y"),
    "size_z": ("height", "{} taller", "{} less tall"),
    "bow_x": ("bow along x", "middle bowed {} up along x", "middle bowed {} down along x"),
    "bow_y": ("bow along y", "middle bowed {} up along y", "middle bowed {} down along y"),
    "twist": (
        "twist",
        "twisted, the (+x, +y) and (−x, −y) corners {} above the others",
        "twisted, the (+x, +y) and (−x, −y) corners {} below the others",
    ),
    "region": ("height", "{} higher", "{} lower"),
    "bulge": ("bulge", "{} further out", "{} further in"),
}


class Readout(BaseModel):
    """One physical change. `at` is where it happens, if not to the whole part: x, or (x, y)."""

    model_config = ConfigDict(frozen=True)

    kind: str
    amount: float
    at: float | tuple[float, float] | None = None


def measure(x: Array, path: Array, lengths: Array) -> list[Readout]:
    """The main changes along `path` (steps, points), the most telling first."""
    change = path[-1] - path[0]
    readouts, explained = _decompose(x, path)
    if explained >= _EXPLAINED_ENOUGH:
        readouts = _of_one_feature(x, path, explained) or readouts
    else:
        # Perhaps one small feature moves, while the rest of the profile stays.
        energy = np.cumsum((np.diff(path, axis=0) ** 2).sum(axis=0))
        low, middle, high = np.searchsorted(energy, energy[-1] * np.array([0.05, 0.5, 0.95]))
        if distance := _travel(x, path):
            readouts, explained = [Readout(kind="shift", amount=distance, at=x[middle])], 1.0
        elif 4 <= high - low <= len(x) / 2:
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
    if readouts[0].kind in _ON_A_SURFACE:
        return _name_on_surface(readouts, units)
    kinds = " and ".join(item.kind for item in readouts[:2])
    return kinds.capitalize() + _place(readouts[:2], units)


def describe(readouts: list[Readout], units: Units) -> str:
    """For example "peak 0.14 mm to the right"."""
    if readouts[0].kind in _ON_A_SURFACE:
        return _describe_on_surface(readouts, units)
    phrases: list[str] = []
    for item in readouts:
        unit = units.x if item.kind in _ALONG_X else units.z
        phrase = _PHRASES[item.kind][item.amount < 0].format(quantity(abs(item.amount), unit))
        if item.at is None:
            named = any(text.startswith("peak") for text in phrases)
            phrase = f"peak {phrase}" if item.kind in _OF_THE_PEAK and not named else phrase
        elif not any(text.startswith("near") for text in phrases):
            phrase = f"{_place(readouts, units).strip()}: {phrase}"
        phrases.append(phrase)
    return ", ".join(phrases)


def _name_on_surface(readouts: list[Readout], units: Units) -> str:
    here = [item for item in readouts[:2] if item.at == readouts[0].at]
    kinds = " and ".join(_ON_A_SURFACE[item.kind][0] for item in here)
    return kinds.capitalize().replace("x and shift along y", "x and y") + _place(here, units)


def _describe_on_surface(readouts: list[Readout], units: Units) -> str:
    """For example "near (12, -30) mm: 0.4 mm higher"."""
    places: dict[str, list[str]] = {}
    for item in readouts:
        size = abs(item.amount)
        amount = f"{quantity(size, '')}°" if item.kind == "turn" else quantity(size, units.z)
        phrase = _ON_A_SURFACE[item.kind][1 + (item.amount < 0)].format(amount)
        places.setdefault(_place([item], units).strip(), []).append(phrase)
    return "; ".join(
        f"{place or 'whole part'}: {', '.join(phrases)}" for place, phrases in places.items()
    )


def _place(readouts: list[Readout], units: Units) -> str:
    at = readouts[-1].at
    if at is None:
        return ""
    if isinstance(at, tuple):
        return f" near {place_on_surface(*at, units.z)}"
    return (
        f" near sample {at:.0f}" if units.x == SAMPLES else f" near x = {quantity(at, units.x, 3)}"
    )


def _of_one_feature(x: Array, path: Array, explained: float) -> list[Readout]:
    """Where the largest feature moves and another stays, a shift and a stretch of the whole
    profile can pass for that, with the wrong sizes. Empty unless the feature alone fits better."""
    energy = np.cumsum((np.diff(path, axis=0) ** 2).sum(axis=0))
    low, high = np.searchsorted(energy, energy[-1] * np.array([0.05, 0.95])).tolist()
    margin = (high - low) // 4 + 1
    window = slice(max(low - margin, 0), high + margin + 1)
    slopes = np.gradient(path.mean(axis=0), x) ** 2
    if high - low < 4 or slopes[window].sum() > (1 - _STANDS_STILL) * slopes.sum():
        return []
    local, its_own = _decompose(x[window], path[:, window])
    at = float(np.average(x[window], weights=slopes[window] + 1e-300))
    better = 1 - its_own < (1 - explained) / 2
    return [item.model_copy(update={"at": at}) for item in local] if better else []


def _relative_size(path: Array) -> float:
    """How far the shape moves, against how much shape there is."""
    travelled = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    return float(travelled / max(np.linalg.norm(path[0] - path[0].mean()), travelled, 1e-300))


def _travel(x: Array, path: Array) -> float:
    """How far a feature moves over a background that stands still, or 0 if none does.

    The background drops out of each step, so the last step is the first one, moved along.
    """
    first, last = path[1] - path[0], path[-1] - path[-2]
    lag, samples = find_shift(last, first), np.arange(len(x))
    moved = np.interp(samples - lag, samples, first)
    if abs(lag) < 0.5 or ((last - moved) ** 2).sum() > 0.35 * ((last - first) ** 2).sum():
        return 0.0
    return float(lag * np.diff(x).mean() * (len(path) - 1) / (len(path) - 2))


def _decompose(x: Array, path: Array) -> tuple[list[Readout], float]:
    """Add up the movements step by step, since a long move is not linear. Also the share of
    the change that they account for."""
    steps = np.diff(path, axis=0)
    found = decompose(x, (path[1:] + path[:-1]) / 2, steps[:, None])
    amounts, sizes = found.amounts.sum(axis=(0, 1)), np.abs(found.sizes.sum(axis=(0, 1)))
    order = [i for i in np.argsort(-sizes)[:3] if sizes[i] >= _WORTH_SAYING * sizes.max()]
    explained = 1 - (found.rest**2).sum() / max((steps**2).sum(), 1e-300)
    return [Readout(kind=KINDS[i], amount=amounts[i]) for i in order], explained
