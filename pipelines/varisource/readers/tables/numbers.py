"""Numbers as people write them: either decimal mark, digit groups, words for no reading."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from varisource.readers.input_file import InputFile
from varisource.readers.options import DecimalMark
from varisource.scans import Array

# The second line is how C libraries print NaN and infinity.
_NO_READING = re.compile(
    r"(?i)na|n/a|n\.a\.|#n/a|<na>|nat|null|none|-+|[–—]|[-+]f{5,}"
    r"|[-+]?(?:[qs]?nan(?:\(\w*\))?|inf|infinity|1[.,]#(?:ind|inf|io|[qs]nan)0*)"
)
_SPACES = " '\u00a0\u202f\u2019"
_EITHER_WAY = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def _pattern(mark: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+−]?[0-9]+)?"


_NUMBER = {"point": re.compile(_pattern(".", ",")), "comma": re.compile(_pattern(",", "."))}
_TO_PLAIN: dict[str, dict[str, str]] = {
    "point": {",": "", "−": "-", **dict.fromkeys(_SPACES, "")},
    "comma": {".": "", ",": ".", "−": "-", **dict.fromkeys(_SPACES, "")},
}
_TRANSLATE = {mark: str.maketrans(changes) for mark, changes in _TO_PLAIN.items()}


def to_number(text: str, decimal: DecimalMark) -> float | None:
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(text.translate(_TRANSLATE[decimal]))


def is_number(text: str) -> bool:
    """Whether `text` is a number with either decimal mark."""
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def is_reading(text: str) -> bool:
    """A number, or NaN as a program prints it."""
    return is_number(text) or (is_blank(text) and ("nan" in text.lower() or ".#" in text))


def is_blank(text: str) -> bool:
    return not text or bool(_NO_READING.fullmatch(text))


def to_numbers(cells: pa.Array, decimal: DecimalMark) -> tuple[Array, Array]:
    """Return the values of text cells (NaN where there is none) and the indices of other text."""
    plain = cells
    if decimal == "comma":  # swapped, so that a point fails the quick way and gets a closer look
        plain = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    try:
        return plain.cast(pa.float64()).to_numpy(zero_copy_only=False), np.empty(0, int)
    except pa.ArrowInvalid:
        good = pc.match_substring_regex(cells, f"^{_NUMBER[decimal].pattern}$").fill_null(True)
    others = np.flatnonzero(~good.to_numpy(zero_copy_only=False))
    blank = pc.match_substring_regex(cells.take(others), f"^(?:{_NO_READING.pattern})$")
    plain = pc.if_else(good, cells, None)
    for old, new in _TO_PLAIN[decimal].items():
        plain = pc.replace_substring(plain, old, new)
    values = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values, others[~blank.to_numpy(zero_copy_only=False)]


def find_decimal_mark(file: InputFile, cells: pa.Array, usual: DecimalMark) -> DecimalMark:
    """Tell the mark from cells that allow one reading only; 1.234 and 1,234 allow two."""
    marked = {
        mark: cells.filter(pc.match_substring(cells, sign))
        for mark, sign in (("point", "."), ("comma", ","))
    }
    if usual == "point" and not len(marked["comma"]):
        return "point"
    texts = [text for found in marked.values() for text in _spread(found)]
    fits = {mark: sum(bool(_NUMBER[mark].fullmatch(text)) for text in texts) for mark in _NUMBER}
    if fits["point"] != fits["comma"]:
        return "point" if fits["point"] > fits["comma"] else "comma"
    doubtful = [text for text in texts if _EITHER_WAY.fullmatch(text)]
    unusual = [text for text in doubtful if ("," in text) == (usual == "point")]
    # 987 beside 1,012 suggests digit groups, even where a decimal comma is usual.
    if doubtful and (unusual or any(re.fullmatch(r"-?[5-9]\d\d", t) for t in _spread(cells))):
        raise file.error(
            f"the mark in {(unusual or doubtful)[0]!r} may start decimals or group thousands. "
            "Name the decimal mark with --decimal point or --decimal comma."
        )
    return usual


def is_ordered(values: Array) -> bool:
    steps = np.diff(values)
    return bool(len(steps) and ((steps > 0).all() or (steps < 0).all()))


def is_even(values: Array) -> bool:
    """Whether three or more values go in equal steps, as positions do."""
    steps = np.diff(values)
    if len(steps) < 2 or not np.isfinite(steps).all():
        return False
    return bool(steps.all() and np.ptp(steps) <= 0.02 * abs(steps.mean()))


def are_apart(values: Array | float, others: Array, ranges: float = 3) -> bool:
    """Whether all lie outside the `others`, by so many times their range."""
    distance = np.maximum(others.min() - values, values - others.max())
    return bool((distance > ranges * np.ptp(others)).all())


def _spread(cells: pa.Array, most: int = 5000) -> list[str]:
    picks = np.linspace(0, len(cells) - 1, min(most, len(cells))).astype(int)
    return [text for text in cells.take(picks).to_pylist() if text]
