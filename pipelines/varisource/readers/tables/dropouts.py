"""Rows that stand for no reading, in a table with a row per point."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.readers.tables.names import key
from varisource.readers.tables.numbers import are_apart
from varisource.readers.tables.roles import Roles
from varisource.readers.tables.table import Table
from varisource.scans import Array, mask_no_readings

_VALID = re.compile(r"(?P<not>in|un|not|non)?(?:v[aá]lid(?!at)|g(?:ü|ue?)ltig|geldig|有効|有效)")
_FLAGS = {"ok": True, "good": True, "bad": False, "error": False, "masked": False, "dropout": False}
_UNCLEAR = re.compile(r"status|state|flag|qualit|mask")
_YES = r"(1([.,]0+)?|255|true|wahr|vrai|yes|ja|oui|s[ií]|sim|y|ok|valid)"
_NO = r"(0([.,]0+)?|false|falsch|faux|no|nein|non|n|ng|nok|invalid)"
_FEWEST_POINTS = 8


def take_validity(table: Table, roles: Roles) -> None:
    """A column of yes and no that is named for it. One that is steady in each part is a tag."""
    for column in roles.free(table):
        name = key(table.names[column])
        named = _VALID.search(name)
        is_flag = (named or name in _FLAGS) and _yeses(table, column) is not None
        if is_flag and (roles.changes(table, column) or (named and roles.id is None)):
            roles.valid = column
            return


def invalid_rows(table: Table, column: int) -> Array:
    name, yes = key(table.names[column]), _yeses(table, column)
    marks_valid = not named["not"] if (named := _VALID.search(name)) else _FLAGS[name]
    invalid = np.asarray(yes != marks_valid)
    table.notes.append(f"rows that {table.label(column)!r} marks as no reading: {invalid.sum():,}")
    return invalid


def refuse_unclear_flags(table: Table, roles: Roles, z: Array) -> None:
    """Stop where a status, whose coding we can't know, sets apart readings unlike the others."""
    for column in roles.ignored:
        if _UNCLEAR.search(name := key(table.names[column])) or _VALID.search(name):
            codes = table.codes(column) + 1
            usual = codes == np.bincount(codes).argmax()
            own, others = (z[rows & np.isfinite(z)] for rows in (usual, ~usual))
            # One stretch of another status, such as a peak, may well lie beyond the rest.
            scattered = np.count_nonzero(np.diff(usual)) > 2
            apart = len(own) > len(others) > 0 and are_apart(others, own, 0 if scattered else 3)
            if apart or _VALID.search(name):
                raise table.error(
                    "seems to flag the rows that have no reading. If so, head it 'valid', with 1 "
                    "for a reading and 0 for none; if not, name z with --sample-columns.",
                    column=column,
                )


def placeholder_rows(x: Array, z: Array) -> Array:
    """Which of a part's rows a scanner wrote for a lost point: 0;0, or a code in both.

    (0, 0) is a point of the curve where the curve leads to it, as at the start of a stroke.
    """
    lost = np.isnan(mask_no_readings(x)) & np.isnan(z := mask_no_readings(z))
    zero = (x == 0) & (z == 0)
    others = np.flatnonzero(~zero & np.isfinite(x + z))
    if not zero.any() or len(others) < _FEWEST_POINTS:
        return np.asarray(lost | (zero & (zero.sum() >= _FEWEST_POINTS)))
    after = np.searchsorted(others, np.flatnonzero(zero))
    beside = others[np.clip([after - 1, after], 0, len(others) - 1)]
    off = np.abs(x[beside]).min(axis=0) > 2 * np.quantile(np.abs(np.diff(x[others])), 0.95)
    if off.any():  # this scanner does write 0;0, and may where x passes 0 too
        off |= np.abs(z[beside]).min(axis=0) > 2 * np.abs(np.diff(z[others])).max()
    lost[zero] = off | are_apart(0, z[others])
    return np.asarray(lost)


def _yeses(table: Table, column: int) -> Array | None:
    """None unless every cell says yes or no. An empty one says no."""
    cells = table.columns[column].cast(pa.large_string()).fill_null("0")
    yes, no = (
        np.asarray(pc.match_substring_regex(cells, f"^{words}$", ignore_case=True))
        for words in (_YES, _NO)
    )
    return yes if (yes | no).all() else None
