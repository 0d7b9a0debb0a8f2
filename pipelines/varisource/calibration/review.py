"""Reviewing a baseline: was it stable, and which parts might be left out? Nothing is, here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy import stats

from varisource.calibration.baseline import fully_seen
from varisource.calibration.in_control import InControl
from varisource.calibration.stability import FALSE_FINDING_RATE, Span, find_spans
from varisource.numerics.tails import far_limit
from varisource.ordering import time_order
from varisource.prepare.inputs import Parts
from varisource.scans import Array
from varisource.scoring.assessment import Assessment
from varisource.scoring.readings import Readings, labels_of
from varisource.scoring.statistics import UNUSUAL_COORDINATES, coordinates_cause
from varisource_schemas.reviews import (
    BaselineReview,
    LeftOutPart,
    ReviewedPart,
    UnstableSpan,
    WildPart,
)

_Finding = TypeVar("_Finding", UnstableSpan, WildPart)
_WILD_SEVERITY = 1.5
_HEAVY_TAIL = 1.5  # room for the misfits of good parts
_MOST_WILD = 100


def review_assessed(
    parts: Parts,
    rows: Array,
    assessed: Assessment,
    left_out: Mapping[int, str],
    reference: InControl,
) -> BaselineReview:
    """`assessed` is of these `rows` of `parts`, and `left_out` goes by row too."""
    places = np.argsort(time_order(parts))[rows]
    in_order, count = np.argsort(places), len(rows)
    if assessed.adjusted is not None:
        guessed = np.isnan(assessed.adjusted)
        in_order = in_order[fully_seen(guessed)[in_order]]
        known = np.where(guessed, assessed.coordinates, assessed.adjusted)
        assessed = replace(assessed, coordinates=known, adjusted=None)
    rows, assessed = rows[in_order], assessed.only(in_order)
    tags = labels_of(parts)[1][rows]
    readings = replace(Readings.of(assessed), tags=tags)
    series = readings.statistics
    for each in reference.groups:
        series = each.evened(series, each.codes(readings))
    series[:, :-2] -= reference.set_levels(series[:, :-2], tags)
    if reference.lots:
        series[:, :-2] = reference.lots.unexplained(series[:, :-2], tags)
    found = find_spans(series.T[:-1], places[in_order])
    remaining = np.ones(len(rows), dtype=bool)
    for span in found:
        remaining[span.start : span.stop] &= not span.separable
    return BaselineReview(
        parts=count,
        by_time=isinstance(parts, list) and any(scan.measured_at for scan in parts),
        stable=not found,
        spans=[_span(span, parts, rows, [*assessed.sources, None][span.series]) for span in found],
        wild=_wild(parts, rows[remaining], assessed.only(remaining)),
        left_out=[LeftOutPart(**_part(parts, n), reason=left_out[n]) for n in sorted(left_out)],
    )


def renumbered(reviewed: BaselineReview, turns: Mapping[int, tuple[int, int]]) -> BaselineReview:
    """`turns` gives each source's new number, and −1 if it is turned round or else 1."""

    def turned(finding: _Finding) -> _Finding:
        if finding.source is None or finding.sigmas is None:
            return finding
        number, sign = turns[finding.source]
        sigmas = sign * finding.sigmas
        moved = finding.model_copy(update={"source": number, "sigmas": sigmas})
        is_span = isinstance(moved, UnstableSpan)
        reason = _span_reason(moved) if is_span else coordinates_cause(number, sigmas)  # type: ignore[arg-type]
        return moved.model_copy(update={"reason": reason})

    spans, wild = [turned(s) for s in reviewed.spans], [turned(part) for part in reviewed.wild]
    return reviewed.model_copy(update={"spans": spans, "wild": wild})


def _part(parts: Parts, row: int) -> dict[str, Any]:
    scan = parts[row] if isinstance(parts, list) else None
    return {"row": row, "part_id": scan and scan.part_id, "measured_at": scan and scan.measured_at}


def _span(span: Span, parts: Parts, rows: Array, source: int | None) -> UnstableSpan:
    unworded = UnstableSpan(
        kind=span.kind,
        source=source,
        sigmas=span.sigmas,
        first=ReviewedPart(**_part(parts, int(rows[span.start]))),
        last=ReviewedPart(**_part(parts, int(rows[span.stop - 1]))),
        parts=span.stop - span.start,
        proposed=span.separable,
        reason="",
    )
    return unworded.model_copy(update={"reason": _span_reason(unworded)})


def _span_reason(span: UnstableSpan) -> str:
    subject = "the residual" if span.source is None else f"source {span.source}"
    size, up = f"{abs(span.sigmas):.1f}σ", span.sigmas > 0
    first, last = (part.part_id or f"{part.row + 1:,}" for part in (span.first, span.last))
    where = f"the {span.parts:,} parts from {first} to {last}"
    if span.kind == "drift":
        return f"{subject} drifts {'up' if up else 'down'} by {size} over {where}"
    return f"{subject} is {size} {'higher' if up else 'lower'} in {where} than in the rest"


def _wild(parts: Parts, rows: Array, assessed: Assessment) -> list[WildPart]:
    """Not every flagged part: a large baseline has some, and without them its tails are cut."""
    coordinates = assessed.coordinates
    count, n_sources = coordinates.shape
    if count < n_sources + 10:
        return []
    rate, offsets = FALSE_FINDING_RATE / count, coordinates - coordinates.mean(axis=0)
    sigmas = offsets / offsets.std(axis=0, ddof=1).clip(min=1e-300)
    t2 = (count - 1) * np.square(np.linalg.svd(sigmas, full_matrices=False)[0]).sum(axis=1)
    # A part that helped to set the covariance has a Beta distribution, not an F.
    beta = stats.beta.isf(rate, n_sources / 2, (count - n_sources - 1) / 2)
    beyond = np.sqrt(t2 / max((count - 1) ** 2 / count * beta, far_limit(t2, rate)))
    # A wild part widens the very limits that should flag it, so its place is judged anew too.
    local = np.nan_to_num(assessed["local"]) ** 2
    dented = np.sqrt(local / max(_HEAVY_TAIL * far_limit(local, rate), 1))
    severity = assessed.severity / _WILD_SEVERITY
    wildness, wild = np.max([beyond, dented, severity], axis=0), []
    for part in np.argsort(-wildness)[: (wildness > 1).sum()].tolist():
        known, causes = _part(parts, int(rows[part])), assessed.reasons[part]
        if beyond[part] > max(dented[part], 1):
            column = int(np.abs(sigmas[part]).argmax())
            source, far = assessed.sources[column], sigmas[part, column]
            reason = coordinates_cause(source, far)
            wild.append(WildPart(**known, source=source, sigmas=far, reason=reason))
        elif dented[part] > 1 or not causes.startswith(UNUSUAL_COORDINATES):
            others = [cause for cause in causes.split("; ") if UNUSUAL_COORDINATES not in cause]
            reason = "; ".join(others) or "a local deviation that the sources don't explain"
            wild.append(WildPart(**known, source=None, sigmas=None, reason=reason))
    return wild[:_MOST_WILD]
