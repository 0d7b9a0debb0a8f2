"""A tag's values over a run of parts, read as groups or as numbers."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from varisource.scans import Array, TagValue
from varisource.units import name_and_unit

_MOST_NUMBERED_GROUPS = 32
_FEWEST_NUMBERS = 6
_MOSTLY = 0.9
_LONG_RUN = 20
_WHOLE = re.compile(r"(-?)0*([1-9][0-9]*|0)(?:\.0+)?")
_SERIAL = 1e9  # a whole number this large is a name


@dataclass(frozen=True)
class TagColumn:
    name: str
    codes: Array  # (parts,): an index into `values`, or −1 where the part lacks the tag
    values: list[TagValue]
    numbers: Array  # (parts,), NaN where there is no number

    def has(self, value: TagValue) -> Array:
        """(parts,) bool."""
        return np.asarray(self.codes == list(map(spelling, self.values)).index(spelling(value)))

    @property
    def changes(self) -> Array:
        """The rows where the value differs from that of the last part that had one."""
        rows = np.flatnonzero(self.codes >= 0)
        return np.asarray(rows[1:][np.diff(self.codes[rows]) != 0])

    @property
    def comes_in_runs(self) -> bool:
        return bool((self.codes >= 0).sum() >= _LONG_RUN * (len(self.changes) + 1))

    @property
    def is_number(self) -> bool:
        return self.is_numeric and len(self.values) >= _FEWEST_NUMBERS

    @property
    def has_groups(self) -> bool:
        """Not so for a measured number, nor for a serial number."""
        if self.is_numeric and len(self.values) > _MOST_NUMBERED_GROUPS and not self.comes_in_runs:
            return False
        return 2 <= len(self.values) <= (self.codes >= 0).sum() / 3

    @property
    def is_numeric(self) -> bool:
        return bool(np.isfinite(self.numbers).sum() >= _MOSTLY * (self.codes >= 0).sum())


def spelling(value: TagValue) -> str:
    """The numbers 3 and 3.0 and the texts "3" and " 03" are one value."""
    text = str(value).strip()
    return "".join(whole.groups()) if (whole := _WHOLE.fullmatch(text)) else text


def value_of(tags: Mapping[str, TagValue], name: str) -> TagValue:
    """In whichever letter case the tag is named, or "" if a part lacks it."""
    if name in tags:
        return tags[name]
    return next((tags[each] for each in tags if each.casefold() == name.casefold()), "")


def tag_named(names: Collection[str], given: str) -> str:
    """The one of `names` that is meant, in any letter case and with or without its unit, as
    sentences name it. Without just one, it is `given`."""
    alike = [each for each in names if each.casefold() == given.casefold()]
    alike = alike or [e for e in names if name_and_unit(e)[0].casefold() == given.casefold()]
    return alike[0] if len(alike) == 1 else given


def tag_columns(tags: Sequence[Mapping[str, TagValue]]) -> list[TagColumn]:
    columns = []
    for name in sorted({name for of_part in tags for name in of_part}):
        given = [of_part.get(name) for of_part in tags]
        codes, _ = pd.factorize(
            np.array([None if v is None else spelling(v).casefold() for v in given], object)
        )
        first_rows = np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]
        values = [tags[row][name] for row in first_rows]
        numbers = pd.to_numeric(pd.Series(map(str, values)), errors="coerce").to_numpy(float)
        serial = (np.abs(numbers) >= _SERIAL) & (np.rint(numbers) == numbers)
        numbers = np.where(serial, np.nan, numbers)
        columns.append(TagColumn(name, codes, values, np.append(numbers, np.nan)[codes]))
    return columns
