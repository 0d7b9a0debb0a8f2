"""A column of values as the text of CSV cells."""

import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from varisource.report.score_table import spreadsheet_text

_QUOTED = '[",\r\n]'
_PLAIN_NUMBERS = 1e-4, 1e10  # beyond these, Arrow and Python differ on how to write an exponent


def cells(column: pa.Array) -> pa.Array:
    """Null for an empty one. Bytes are numbers that are spelt already."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(column.type):  # with microseconds, since readers expect one format
        text = pc.binary_replace_slice(column.cast(pa.timestamp("us")).cast("string"), 10, 11, "T")
        return pc.binary_join_element_wise(text, "+00:00", "")
    text = column.cast("string")
    if pa.types.is_string(column.type):
        rare = pc.match_substring_regex(column, f"^[^A-Za-z0-9]|{_QUOTED}")
        return _rewritten(text, rare, column, _as_text)
    if not pa.types.is_floating(column.type):
        return text
    if pc.any(whole := pc.equal(pc.floor(column), column)).as_py():
        text = pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)
    size, (low, high) = pc.abs(column), _PLAIN_NUMBERS
    rare = pc.or_(pc.and_(pc.less(size, low), pc.greater(size, 0)), pc.greater_equal(size, high))
    return _rewritten(text, rare, column, repr)


def _rewritten(
    text: pa.Array, rare: pa.Array, column: pa.Array, write: Callable[[Any], str]
) -> pa.Array:
    """Python is slow, so it gets only the `rare` values, and each of them once."""
    if not pc.any(rare).as_py():
        return text
    distinct = column.filter(rare).dictionary_encode()
    written = pa.array(map(write, distinct.dictionary.to_pylist()), pa.string())
    return pc.replace_with_mask(text, rare, written.take(distinct.indices))


def _as_text(value: str) -> str:
    text = str(spreadsheet_text(value))
    return '"{}"'.format(text.replace('"', '""')) if re.search(_QUOTED, text) else text
