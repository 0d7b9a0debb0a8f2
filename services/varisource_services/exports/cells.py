"""A value as the text of a CSV cell, one at a time or for a whole column. Both give the same."""

import re
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from varisource.report.score_table import spreadsheet_text

_QUOTED = '[",\r\n]'
_PLAIN_NUMBERS = 1e-4, 1e10  # beyond these, Arrow and Python differ on how to write an exponent


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")  # readers expect one format all through
    text = "" if value is None else str(spreadsheet_text(value))
    return '"{}"'.format(text.replace('"', '""')) if re.search(_QUOTED, text) else text


def cells(column: pa.Array) -> pa.Array:
    """Null for an empty one. What is rare is left to `cell`."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(column.type):
        text = pc.binary_replace_slice(column.cast(pa.timestamp("us")).cast("string"), 10, 11, "T")
        return pc.binary_join_element_wise(text, "+00:00", "")
    text = column.cast("string")
    if pa.types.is_integer(column.type):
        return text
    if pa.types.is_floating(column.type):
        size, (low, high) = pc.abs(column), _PLAIN_NUMBERS
        rare = pc.or_(
            pc.and_(pc.less(size, low), pc.greater(size, 0)), pc.greater_equal(size, high)
        )
        if pc.any(whole := pc.equal(pc.floor(column), column)).as_py():
            text = pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)
    else:
        rare = pc.match_substring_regex(column, f"^[^A-Za-z0-9]|{_QUOTED}")
    if not pc.any(rare).as_py():
        return text
    distinct = column.filter(rare).dictionary_encode()
    written = pa.array(map(cell, distinct.dictionary.to_pylist()), pa.string())
    return pc.replace_with_mask(text, rare, written.take(distinct.indices))
