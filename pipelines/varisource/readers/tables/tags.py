"""Tag columns, each with one type.

Leading zeros, ten digits or more, or a form such as 12E3 make a column text. An empty cell gives no
tag.
"""

import re
from collections.abc import Mapping

from varisource.readers.options import DecimalMark
from varisource.readers.tables.numbers import is_blank
from varisource.readers.tables.table import Table
from varisource.scans import Array, TagValue

# Leading zeros, a plus, ten digits or more and 12E3 make a code, which stays text.
_QUANTITY = re.compile(r"[-−]?(0|[1-9]\d{0,8})([.,]\d+)?([eE][-+]\d\d?)?", re.ASCII)


def read_tags(table: Table, rows_of: Mapping[int, Array], count: int) -> list[dict[str, TagValue]]:
    """The tags of `count` scans. `rows_of` says, for each tag column, where each scan's is."""
    tags: list[dict[str, TagValue]] = [{} for _ in range(count)]
    names: set[str] = set()
    for column, rows in rows_of.items():
        name = table.names[column] or f"column_{column + 1}"
        if name in names:
            raise table.error("has the name of an earlier column. Rename one.", column=column)
        names.add(name)
        texts = table.texts(column, rows)
        values = _typed(set(texts) - {""}, table.decimal)
        for row_tags, value in zip(tags, map(values.get, texts), strict=True):
            if value is not None:
                row_tags[name] = value
    return tags


def _typed(texts: set[str], decimal: DecimalMark) -> Mapping[str, TagValue]:
    as_text = {text: text for text in texts}
    filled = [text for text in texts if not is_blank(text)]
    grouped = re.compile(r"-?\d+,\d{3}" if decimal == "point" else r"-?\d+\.\d{3}")
    if not filled or not all(_QUANTITY.fullmatch(t) and not grouped.fullmatch(t) for t in filled):
        return as_text
    numbers = {text: float(text.replace(",", ".").replace("−", "-")) for text in filled}
    if len(set(numbers.values())) < len(numbers):  # lots 1.1 and 1.10
        return as_text
    if all(number.is_integer() and abs(number) < 1e9 for number in numbers.values()):
        return {text: int(number) for text, number in numbers.items()}
    return numbers
