"""Which scan is which trial, of which part, by which operator."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Self

import numpy as np

from varisource.errors import VarisourceError
from varisource.ordering import time_order
from varisource.readers.reading import counted, listed
from varisource.scans import Array, Scan
from varisource.tags import spelling, tag_named, value_of
from varisource_schemas.gauge_studies import GaugeOptions, StudyKind

FEWEST_OF_ONE_PART = 10
_OPERATOR_TAGS = ("operator", "appraiser")
_FIELD = re.compile(r"{(part|operator|trial)}")
_LONGEST_ID = 300
_NAMED = 4


@dataclass(frozen=True)
class Design:
    parts: list[str]
    operators: list[str]  # empty if none is named
    rows: Array  # (parts, operators, trials): of the scans, with the trials in order of time

    @classmethod
    def of(cls, scans: Sequence[Scan], options: GaugeOptions) -> Self:
        """Refuse a study with too few repeats, or with more of them here than there."""
        parts, operators = map(_one_spelling, _labels(scans, options))
        cells: dict[tuple[str, str], list[int]] = {}
        for row in time_order(scans).tolist():
            cells.setdefault((parts[row], operators[row]), []).append(row)
        parts, operators = (sorted(set(each), key=_naturally) for each in (parts, operators))
        _check(cells, parts, operators)
        rows = np.array([[cells[part, each] for each in operators] for part in parts])
        return cls(parts, operators if any(operators) else [], rows)

    @property
    def kind(self) -> StudyKind:
        return "type_1" if len(self.parts) == 1 else "crossed"

    def scans_in_words(self, marked: Array) -> str:
        """`marked` is (parts, operators, trials)."""
        names = [
            f"trial {trial + 1} of {_cell(self.parts[part], (self.operators or [''])[operator])}"
            for part, operator, trial in np.argwhere(marked).tolist()
        ]
        return listed(names, _NAMED)


def _labels(scans: Sequence[Scan], options: GaugeOptions) -> tuple[list[str], list[str]]:
    """Each scan's part and operator."""
    ids = [scan.part_id or "" for scan in scans]
    named = _fields_of(ids, options.id_pattern) if options.id_pattern else {"part": ids}
    tags = sorted({name for scan in scans for name in scan.tags})
    usual = (name for name in tags if name.casefold() in _OPERATOR_TAGS and "operator" not in named)
    asked = {"part": options.part_tag, "operator": options.operator_tag or next(usual, None)}
    for role, given in asked.items():
        if given is None:
            continue
        if (tag := tag_named(tags, given)) not in tags:
            raise VarisourceError(
                f"The scans have no tag {given!r} to name the {role}. Their tags are: "
                f"{listed(tags) or 'none'}. --tag-columns makes a column a tag."
            )
        named[role] = [str(value_of(scan.tags, tag)) for scan in scans]
    for role, names in named.items():
        if lacking := [str(row) for row, name in enumerate(names, 1) if not name.strip()]:
            raise VarisourceError(f"Every scan must name its {role}. Not so: {listed(lacking)}.")
    return named.get("part", ids), named.get("operator", [""] * len(ids))


def _fields_of(ids: list[str], pattern: str) -> dict[str, list[str]]:
    """Only a part's name may hold the marks that stand between the fields."""
    pieces = _FIELD.split(pattern)
    texts, fields = pieces[::2], pieces[1::2]
    if "part" not in fields or len(set(fields)) < len(fields) or not all(texts[1:-1]):
        raise VarisourceError(
            "An id pattern has {part}, and may have {operator} and {trial}, each once and with "
            "something between them, as in {part}_{operator}_{trial}."
        )
    marks = re.escape("/" + "".join(each for each in "".join(texts) if not each.isalnum()))
    groups = [f"(?P<{each}>{'.' if each == 'part' else f'[^{marks}]'}+)" for each in fields]
    form = "".join(
        re.escape(text) + group for text, group in zip(texts, [*groups, ""], strict=True)
    )
    found = []
    for each in ids:
        if len(each) > _LONGEST_ID or not (match := re.fullmatch(form, each)):
            raise VarisourceError(f"The id {each[:_LONGEST_ID]!r} doesn't fit {pattern!r}.")
        found.append(match)
    return {name: [match[name] for match in found] for name in fields if name != "trial"}


def _one_spelling(names: list[str]) -> list[str]:
    """`Ann` and `ann ` are one operator, and 3 and 03 one part."""
    first: dict[str, str] = {}
    return [first.setdefault(spelling(name).casefold(), name.strip()) for name in names]


def _naturally(name: str) -> list[str]:
    """So that P2 comes before P10."""
    return [each.rjust(20, "0") for each in re.split(r"(\d+)", name.casefold())]


def _check(cells: dict[tuple[str, str], list[int]], parts: list[str], operators: list[str]) -> None:
    counts = Counter(map(len, cells.values()))
    if len(parts) == 1 and len(operators) > 1:
        raise VarisourceError(
            f"One part makes a Type 1 study, which has one operator, not {len(operators):,}. "
            "Keep one operator's scans, or add parts for a gauge R&R."
        )
    if len(parts) == 1 and max(counts) < FEWEST_OF_ONE_PART:
        raise VarisourceError(
            f"One part makes a Type 1 study, which needs at least {FEWEST_OF_ONE_PART} scans of "
            f"it, and better 50. There are only {max(counts)}."
        )
    if max(counts, default=0) < 2:
        raise VarisourceError(
            f"No part is scanned twice{' by one operator' * any(operators)}, and a gauge study "
            "needs repeats. Give a part's scans the same id, or say what names the part, with "
            "--part-tag or --id-pattern."
        )
    trials = max((each for each in counts if each > 1), key=counts.__getitem__)
    odd = (
        f"{_cell(*cell)} has {counted(count, 'scan')}"
        for cell in product(parts, operators)
        if (count := len(cells.get(cell, ()))) != trials
    )
    if some := list(islice(odd, _NAMED)):
        more = len(parts) * len(operators) - counts[trials] - len(some)
        raise VarisourceError(
            f"The study is unbalanced. Each part needs as many scans as the others"
            f"{', by each operator' * any(operators)}: here {trials}. But {', '.join(some)}"
            f"{f', and {more:,} more differ' if more else ''}. Add or remove scans."
        )


def _cell(part: str, operator: str) -> str:
    return f"part {part} by {operator}" if operator else f"part {part}"
