"""What a column's header says about it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from varisource.readers.options import DecimalMark
from varisource.readers.tables.numbers import to_number
from varisource.scans import Array

# In each, the surest name comes first.
ID_NAMES = (
    *("partid", "serial", "serialnumber", "serialno", "sn", "part", "id"),
    *("partname", "sampleid", "specimen", "scanid", "profileid", "barcode"),
)
TIME_NAMES = ("measuredat", "timestamp", "datetime", "date", "datum", "time", "zeit")
CLOCK_NAMES = ("time", "zeit", "uhrzeit")
X_NAMES = ("x", "position", "pos", "xposition", "xpos", "distance", "angle", "t", "time", "point")
SURE_Z_NAMES = ("z", "height", "y", "value", "reading")  # a force may be one channel of several
Z_NAMES = (*SURE_Z_NAMES, "depth", "torque", "force")
COUNTER_NAMES = ("", "index", "n", "no", "nr", "row", "sample", "step", "phase", "stage")

_LONGEST = 200  # of a header; patterns would take minutes over a runaway cell
_UNIT = r"(?:[mµμunc]?m|[mµμu]?s|k?N|N[·. ]?m|in|inch|mil|deg|rad|°[CF]?|%|m?V|k?Hz|bar)"
UNIT = re.compile(rf"[(\[].*[)\]]|{_UNIT}")
_TRAILING_UNIT = re.compile(rf"\s*[(\[].*[)\]]$|[\s_/]+{_UNIT}$", re.IGNORECASE)
_NUMBERED = re.compile(
    r"(?P<prefix>.*?)(?P<number>[-+−]?\d*[.,]?\d+(?:[eE][-+]?\d+)?)(?P<suffix>\D*)", re.ASCII
)


def key(name: str) -> str:
    """Reduce "Part ID" and "X [mm]" to "partid" and "x"."""
    return re.sub(r"[\W_]", "", _TRAILING_UNIT.sub("", name[:_LONGEST])).casefold()


def named(names: Sequence[str], known: Sequence[str], among: Iterable[int]) -> list[int]:
    """The columns that have one of the `known` names, the surest first."""
    keys = {column: key(names[column]) for column in among}
    return sorted((c for c in keys if keys[c] in known), key=lambda c: known.index(keys[c]))


@dataclass(frozen=True)
class Series:
    """Columns whose headers differ only in a number: z1, z2… or 0.5 mm, 1 mm…"""

    prefix: str
    columns: list[int]
    numbers: Array
    are_positions: bool

    @property
    def is_surely_samples(self) -> bool:
        return self.prefix in ("", "z")


def find_series(names: Sequence[str], among: Iterable[int], decimal: DecimalMark) -> list[Series]:
    """Group the numbered columns, the longest series first."""
    groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for column in among:
        header = unicodedata.normalize("NFKC", names[column][:_LONGEST])
        name = _TRAILING_UNIT.sub("", header)
        unit = header[len(name) :]
        if to_number(name, decimal) is not None:
            groups["", unit.strip().casefold()][column] = name
        elif match := _NUMBERED.fullmatch(name if re.search(r"\d", name) else header):
            suffix = (match["suffix"] + unit * (match.string == name)).strip().casefold()
            groups[match["prefix"].strip(" _=:@").casefold(), suffix][column] = match["number"]
    series = [_series(*group, texts, decimal) for group, texts in groups.items()]
    return sorted(series, key=lambda each: -len(each.columns))


def _series(prefix: str, suffix: str, by_column: dict[int, str], decimal: DecimalMark) -> Series:
    texts = list(by_column.values())
    if prefix and all(text[0] == "." for text in texts):  # z.1, z.2
        texts = [text[1:] for text in texts]
    elif prefix and all(re.fullmatch(r"-\d+", text) for text in texts):  # z-1, z-2
        sizes = [int(text[1:]) for text in texts]
        texts = [text[1:] for text in texts] if sizes[0] < sizes[-1] else texts
    values = [to_number(text, decimal) for text in texts]
    numbers = np.array(
        [
            float(text.replace(",", ".").replace("−", "-")) if value is None else value
            for text, value in zip(texts, values, strict=True)
        ]
    )
    steps = np.diff(np.unique(numbers))
    counts_up = all(map(str.isdigit, texts)) and 2 * (steps == 1).sum() >= len(steps)
    has_unit = prefix in X_NAMES and bool(UNIT.fullmatch(suffix.strip("_/")))
    return Series(prefix, list(by_column), numbers, not prefix or has_unit or not counts_up)
