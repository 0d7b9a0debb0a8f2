"""Parts that a person keeps out of a baseline, written as ID or FIRST..LAST, and =REASON."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar, cast

from varisource.calibration.baseline import LeftOut
from varisource.calibration.summary import Summary
from varisource.errors import VarisourceError
from varisource.ordering import time_order
from varisource.scans import Scan
from varisource.sources.source import Source
from varisource_schemas.reviews import BaselineReview, ReviewedPart

_Part = TypeVar("_Part", bound=LeftOut | ReviewedPart)
_LONGEST = 1000


def excluded_rows(scans: Sequence[Scan], texts: Sequence[str]) -> dict[int, str]:
    """The reason, by row. A range holds both its ends, and follows time."""
    order = time_order(scans).tolist() if texts else []
    places: dict[str, list[int]] = {}
    for place, row in enumerate(order):
        places.setdefault(_name(scans[row].part_id, row), []).append(place)
    reasons: dict[int, str] = {}
    for text in texts:
        chosen, reason = _resolve(text, places)
        why = f"excluded: {reason}" if reason else "excluded, with no reason given"
        reasons = {order[place]: why for place in chosen} | reasons
    return reasons


def with_exclusions(
    summary: Summary, sources: list[Source], scans: Sequence[Scan], excluded: Mapping[int, str]
) -> Summary:
    """The `summary` of a fit on the other scans, with these on record, and the rows of `scans`."""
    kept = [row for row in range(len(scans)) if row not in excluded]

    def moved(part: _Part) -> _Part:
        return cast(_Part, part.model_copy(update={"row": kept[part.row]}))

    if review := summary.review:
        spans = [
            span.model_copy(update={"first": moved(span.first), "last": moved(span.last)})
            for span in review.spans
        ]
        wild, unusable = list(map(moved, review.wild)), list(map(moved, review.left_out))
        review = review.model_copy(update={"spans": spans, "wild": wild, "left_out": unusable})
    asked = [LeftOut(row=n, part_id=scans[n].part_id, reason=why) for n, why in excluded.items()]
    left_out = sorted([*map(moved, summary.left_out), *asked], key=lambda part: part.row)
    return summary.revised(sources, left_out, review)


def proposed_options(review: BaselineReview) -> list[str]:
    """What to add to `varisource fit` to follow the review, quoted for a shell."""
    texts = [
        f"{_name(span.first.part_id, span.first.row)}..{_name(span.last.part_id, span.last.row)}"
        f"={span.kind} in {f'source {span.source}' if span.source else 'the residual'}"
        for span in review.spans
        if span.proposed
    ]
    texts += [f"{_name(part.part_id, part.row)}=far out" for part in review.wild]
    return [f"--exclude {shlex.quote(text)}" for text in texts]


def by_reason(left_out: Sequence[LeftOut]) -> dict[str, list[str]]:
    """The parts' names."""
    groups: dict[str, list[str]] = {}
    for part in left_out:
        groups.setdefault(part.reason, []).append(part.part_id or f"row {part.row + 1}")
    return groups


def _name(part_id: str | None, row: int) -> str:
    return part_id or str(row + 1)


def _resolve(text: str, places: Mapping[str, list[int]]) -> tuple[Sequence[int], str]:
    """An id may itself hold = or .., so the longest start of `text` that names parts counts."""
    thing = f"The exclusion {text[:80]!r}"
    if len(text) > _LONGEST:
        raise VarisourceError(f"{thing} is too long. Use at most {_LONGEST:,} characters.")
    for parts, reason in [(text, ""), *reversed(list(_splits(text, "=")))]:
        if parts in places:
            return places[parts], reason.strip()
        ranges = [ends for ends in _splits(parts, "..") if all(end in places for end in ends)]
        if len(ranges) > 1:
            raise VarisourceError(f"{thing} can be read as several ranges. Name the parts singly.")
        for first, last in ranges:
            if places[first][0] > places[last][-1]:
                raise VarisourceError(f"{thing} ends before it starts. Swap its ends.")
            return range(places[first][0], places[last][-1] + 1), reason.strip()
    raise VarisourceError(
        f"{thing} names a part that is not there. Write ID or FIRST..LAST, and then =REASON if "
        f"you like. The first part is {next(iter(places), '')!r}."
    )


def _splits(text: str, mark: str) -> Iterator[tuple[str, str]]:
    for match in re.finditer(f"(?={re.escape(mark)})", text):
        yield text[: match.start()], text[match.start() + len(mark) :]
