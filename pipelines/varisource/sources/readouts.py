"""Read-outs, which say what a move along a source does to a part, and the words for them."""

import re
from itertools import chain, count, groupby
from typing import Self

from pydantic import BaseModel, ConfigDict

from varisource.units import Units, in_channel, place_on_profile, place_on_surface, quantity

WHOLE, SHAPE = "whole profile", "change of shape"
_PLACE_DIGITS = 9  # a feature's place is rounded as it is measured
_ALONG_X = ("shift", "width", "stretch", "length")
# On a profile: the phrases for a positive and for a negative amount. A name leaves the amount out.
_PHRASES = {
    "shift": ("{} to the right", "{} to the left"),
    "height": ("{} higher", "{} lower"),
    "width": ("{} wider", "{} narrower"),
    "stretch": ("stretched by {}", "shrunk by {}"),
    "length": ("{} longer", "{} shorter"),
    "level": ("raised by {}", "lowered by {}"),
    "gain": ("scaled up by {} at most", "scaled down by {} at most"),
    "tilt": ("right end {} up against the left", "right end {} down against the left"),
    "bow": ("middle {} up against the ends", "middle {} down against the ends"),
    "shape": ("{} higher", "{} lower"),
}
_IN_TIME = {
    "shift": ("{} later", "{} earlier"),
    "width": _PHRASES["length"],
    "tilt": ("end {} up against the start", "end {} down against the start"),
}
_HEIGHTS = dict.fromkeys(("dip", "gap", "fall"), ("{} deeper", "{} shallower")) | {
    "section": ("{} taller", "{} flatter"),
    "bend": ("sharper by {} at the end", "gentler by {} at the end"),
}
_OF_A_PART = {"rise": "step up", "fall": "step down"}
_OF_A_SIGNAL = {"gap": "dip", WHOLE: "whole curve"}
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
    until: float | None = None  # where a section that begins `at` ends
    feature: str = ""  # of a profile, such as "peak"; a model of format 2 names none
    channel: str = ""

    def times(self, factor: float) -> Self:
        return self.model_copy(update={"amount": float(factor * self.amount)})


def unit_of(kind: str, units: Units) -> str:
    return "°" if kind == "turn" else units.x if kind in _ALONG_X else units.z


def name(readouts: list[Readout], units: Units) -> str:
    """For example "Peak at x = 4 mm wider and lower"."""
    if readouts[0].kind in _ON_A_SURFACE:
        return _name_on_surface(readouts, units)
    clauses, channel = [], readouts[0].channel
    units, own = units.of(channel), [each for each in readouts[:2] if each.channel == channel]
    for subject, items in groupby(own, lambda item: _subject(item, units)):
        ways = " and ".join(_way(item, units) for item in items)
        clauses.append(f"{subject} {ways}".strip())
    words = ", ".join(clauses)
    return words[0].upper() + words[1:] + in_channel(channel)


def distinct(names: list[str]) -> list[str]:
    """A name that is already taken gets a count, as in "Peak higher (2)"."""
    given: list[str] = []
    for each in names:
        counted = (f"{each} ({n})" for n in count(2))
        given.append(next(name for name in chain([each], counted) if name not in given))
    return given


def describe(readouts: list[Readout], units: Units) -> str:
    """For example "peak 0.14 mm to the right"."""
    if readouts[0].kind in _ON_A_SURFACE:
        return _describe_on_surface(readouts, units)
    return "; ".join(
        _describe_on_profile(list(own), units.of(channel)) + in_channel(channel)
        for channel, own in groupby(readouts, lambda item: item.channel)
    )


def _describe_on_profile(readouts: list[Readout], units: Units) -> str:
    clauses = []
    for subject, group in groupby(readouts, lambda item: _subject(item, units)):
        items = list(group)
        changes = ", ".join(
            _phrase(item, units).format(quantity(abs(item.amount), unit_of(item.kind, units)))
            for item in items
        )
        clauses.append(f"{subject}{':' * (items[0].at is not None)} {changes}".strip())
    return ", ".join(clauses)


def _phrase(item: Readout, units: Units) -> str:
    phrases = _PHRASES | (_IN_TIME if units.x_is_time else {})
    phrases["height"] = _HEIGHTS.get(item.feature, phrases["height"])
    return phrases[item.kind][item.amount < 0]


def _way(item: Readout, units: Units) -> str:
    way = _phrase(item, units).replace("{} to the", "further").partition(" by ")[0]
    return "" if item.kind == "shape" else way.replace("{} ", "")


def _subject(item: Readout, units: Units) -> str:
    """What changes, and where. The phrases for a tilt and a bow say that themselves."""
    feature = (_OF_A_SIGNAL if units.of_signal else _OF_A_PART).get(item.feature, item.feature)
    if item.at is None:
        unnamed = "peak" * (item.kind in ("shift", "height", "width"))
        return "" if item.kind in ("tilt", "bow") else feature or unnamed
    if not feature or isinstance(item.at, tuple):
        return _near(item, units).strip()
    place = place_on_profile(item.at, units, _PLACE_DIGITS)
    if item.until is not None:
        return f"{feature} from {place} to {place_on_profile(item.until, units, _PLACE_DIGITS)}"
    preposition = {SHAPE: ", most at", "section": " near"}.get(item.feature, " at")
    return f"{feature}{preposition} {place}"


def _name_on_surface(readouts: list[Readout], units: Units) -> str:
    here = [item for item in readouts[:2] if item.at == readouts[0].at]
    kinds = " and ".join(_ON_A_SURFACE[item.kind][0] for item in here)
    kinds = re.sub(r"(\w+ along) [xy] and \1 [xy]", r"\1 x and y", kinds)
    return kinds.capitalize() + _near(here[-1], units)


def _describe_on_surface(readouts: list[Readout], units: Units) -> str:
    """For example "near (12, -30) mm: 0.4 mm higher"."""
    places: dict[str, list[str]] = {}
    for item in readouts:
        size = abs(item.amount)
        amount = f"{quantity(size, '')}°" if item.kind == "turn" else quantity(size, units.z)
        phrase = _ON_A_SURFACE[item.kind][1 + (item.amount < 0)].format(amount)
        places.setdefault(_near(item, units).strip(), []).append(phrase)
    return "; ".join(
        f"{place or 'whole part'}: {', '.join(phrases)}" for place, phrases in places.items()
    )


def _near(item: Readout, units: Units) -> str:
    if item.at is None:
        return ""
    if isinstance(item.at, tuple):
        return f" near {place_on_surface(*item.at, units.z)}"
    return f" near {place_on_profile(item.at, units)}"
