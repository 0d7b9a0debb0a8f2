"""Units as people write them, read and written: mm, 0.25 mm, 1/5000 m."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

SAMPLES = "samples"  # the unit of x where the scans have no positions
ALONG_THE_PATH = "% of the path"  # likewise where x doubles back, and so is a channel
METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "µm": 1e-6, "μm": 1e-6, "nm": 1e-9}
METRES |= {"in": 0.0254, "inch": 0.0254}
_TIMES = ("h", "min", "s", "sec", "ms", "us", "µs", "μs", "ns")
_OF_SETTINGS = {unit.lower(): unit for unit in (
    "bar", "mbar", "psi", "Pa", "kPa", "MPa", "kN", "Nm", "mm", "cm", "um", "µm", "s", "sec", "ms",
    "rpm", "Hz", "kHz", "kV", "mA", "kA", "kW", "kg", "ml", "lpm", "sccm", "mTorr", "ppm", "deg",
)} | {"pct": "%", "percent": "%", "degc": "°C", "celsius": "°C", "degf": "°F"}  # fmt: skip
# One letter may as well name a zone or a nozzle, so it is a unit only of its own quantity.
_LETTERS = {"temp": "°C", "volt": "V", "current": "A", "force": "N", "power": "W", "energy": "J"}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_LENGTH = re.compile(rf"(?:({_NUMBER})(?:\s*/\s*({_NUMBER}))?)?\s*({'|'.join(METRES)})")


def in_metres(text: str) -> float | None:
    """None unless `text` is a length above 0. A bare number is none: 1000 might be mm or km."""
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if len(text) > 60 or not (match := _LENGTH.fullmatch(text)) or not float(match[2] or 1):
        return None
    metres = float(match[1] or 1) / float(match[2] or 1) * METRES[match[3]]
    return metres if 0 < metres < math.inf else None


def is_same_unit(one: str, other: str) -> bool:
    """However micro is written. Letter case counts, as between mV and MV."""
    return (
        len({unicodedata.normalize("NFKC", e).strip().replace("μ", "u") for e in (one, other)}) == 1
    )


def unit_in(headers: Iterable[str]) -> float | None:
    """The length that headers such as "X [mm]" and "z_mm" all name, if they agree."""
    found = (re.search(r"[\s_/(\[]([^\W\d_]+)[)\]]?$", header) for header in headers)
    units = {in_metres(match[1]) if match else None for match in found}
    return units.pop() if len(units) == 1 else None


def name_and_unit(tag: str) -> tuple[str, str]:
    """Of "pressure [bar]", "pressure (bar)" or "pressure_bar". "pressure (left)" has no unit."""
    if not (match := re.fullmatch(r"(.*[^\s_])[\s_]*(?:\[(.+)]|\((.+)\)|_([^\W_]+))", tag)):
        return tag, ""
    name, given = match[1], match[match.lastindex or 0].strip()
    letters = {each[-1].lower(): each for word, each in _LETTERS.items() if word in name.lower()}
    unit = (_OF_SETTINGS | letters).get(given.lower(), "")
    is_stated = re.search(r"[/°%]", given) or (match[2] and not given.isdigit())
    return (name, given) if is_stated else (name, unit) if unit else (tag, "")


def unit_name(metres: float | None) -> str:
    if metres is None:
        return "not stated"
    named = (name for name, size in METRES.items() if math.isclose(size, metres))
    return next(named, quantity(metres * 1000, "mm", 6))


@dataclass(frozen=True)
class Units:
    x: str
    z: str
    of_surface: bool = False
    channels: Mapping[str, "Units"] = field(default_factory=dict)  # if any, they have the units

    def of(self, channel: str) -> "Units":
        return self.channels.get(channel, self)

    def channel_at(self, place: Sequence[float]) -> str:
        """That of a place on a part, which among channels is x and then which one it is."""
        return list(self.channels)[int(place[1])] if self.channels else ""

    @property
    def x_is_time(self) -> bool:
        return self.x in _TIMES

    @property
    def of_signal(self) -> bool:
        """Unless the readings are known to be a part's geometry, they may be a force or a flow."""
        return not self.of_surface and (self.z not in METRES or self.x_is_time)


def unit_of_x(unit: str, x_unit: str | None) -> str:
    """Unless it is given, x shares the readings' unit only if that is a length, as Nm is not."""
    return x_unit if x_unit is not None else unit if unit in METRES else ""


def quantity(value: float, unit: str, digits: int = 2) -> str:
    """To so many significant digits, and never with an exponent. Whole numbers up to 999 keep
    all of theirs, since 455 is as short as 460."""
    if 10**digits <= abs(value) < 1000:
        digits = len(str(int(abs(value))))
    number = np.format_float_positional(value, digits, unique=False, fractional=False, trim="-")
    return f"{number} {unit}".strip()


def rounded(value: float, step: float, unit: str = "") -> str:
    """To the decimal place of the first digit of `step`."""
    decimals = -math.floor(math.log10(step))
    number = f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"
    return number + (unit if unit == "%" else f" {unit}".rstrip())


def percent(share: float) -> str:
    """Never rounded up to the whole."""
    return "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def dent_or_bump(depth: float, size: str, units: Units) -> str:
    """`size` is `depth` in words, without its sign. A signal has dips and peaks instead."""
    low, high = ("dip", "peak") if units.of_signal else ("dent", "bump")
    return f"a {low} {size} deep" if depth < 0 else f"a {high} {size} high"


def in_channel(channel: str) -> str:
    return f" in channel {channel}" if channel else ""


def place_on_profile(x: float, units: Units, digits: int = 3) -> str:
    if units.x == SAMPLES:
        return f"sample {x:.0f}"
    return ("" if units.x_is_time or units.x == ALONG_THE_PATH else "x = ") + quantity(
        x, units.x, digits
    )


def place_on_surface(x: float, y: float, unit: str) -> str:
    """To three digits of the larger number, so that a place near an axis reads as on it."""
    decimals = max(0, 2 - int(np.floor(np.log10(max(abs(x), abs(y), 1e-6)))))
    across, along = (
        np.format_float_positional(round(value, decimals) + 0.0, trim="-") for value in (x, y)
    )
    return f"({across}, {along}) {unit}".strip()
