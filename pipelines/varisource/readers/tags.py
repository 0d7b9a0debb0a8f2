"""Tag columns, each with one type."""

import re
from collections.abc import Mapping

from varisource.readers.numbers import is_blank, to_number
from varisource.readers.options import DecimalMark
from varisource.readers.table import Table
from varisource.scans import Array, TagValue

# Codes, not quantities: leading zeros, a plus, ten digits or more, 12E3, 12 345.
_CODE = re.compile(r"-?0\d.*|\+.*|-?\d{10,}|\d+[eE]\d+|\d+( \d+)+")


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
        for row_tags, text in zip(tags, texts, strict=True):
            if text in values:
                row_tags[name] = values[text]
    return tags


def _typed(texts: set[str], decimal: DecimalMark) -> Mapping[str, TagValue]:
    as_text = {text: text for text in texts}
    numbers = {}
    for text in texts:
        if not is_blank(text):
            number = to_number(text, decimal)
            if number is None or abs(number) == float("inf") or _CODE.fullmatch(text):
                return as_text
            numbers[text] = number
    if not numbers or len(set(numbers.values())) < len(numbers):  # lots 1.1 and 1.10
        return as_text
    if all(re.fullmatch(r"-?\d+", text) for text in numbers):
        return {text: int(text) for text in numbers}
    return numbers
