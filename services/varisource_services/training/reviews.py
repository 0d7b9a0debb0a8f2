"""A version's baseline in the stream's terms: what was kept out of it, and what else might be."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from sqlalchemy import Connection

from varisource.ordering import order_of_times
from varisource_schemas.baselines import (
    MAX_EXCLUDED_PARTS,
    MAX_EXCLUDED_RANGES,
    BaselineScan,
    Exclusions,
    TimeRange,
)
from varisource_schemas.jobs import MAX_REASON_LENGTH, TrainingRequest
from varisource_schemas.models import Excluded, UnstableScans, VersionReview, WildScan
from varisource_schemas.reviews import BaselineReview, UnstableSpan
from varisource_schemas.sizes import MAX_PAGE_ITEMS
from varisource_services.store import baselines, jobs, scans
from varisource_services.store.queries import pieces, runs
from varisource_services.store.streams import StreamState

MOST_SPANS = 1_000
_MOST_LISTED = 100_000
_INSTANT = timedelta(microseconds=1)


def excluded(
    connection: Connection, stream: StreamState, job_id: int | None, used: Sequence[int]
) -> Excluded | None:
    """None unless a person asked for exclusions."""
    order = jobs.order_of(connection, job_id) if job_id else None
    if not (order and isinstance(request := order.request, TrainingRequest)):
        return None
    if request.baseline.exclude == Exclusions():
        return None
    whole = request.baseline.model_copy(update={"exclude": Exclusions()})
    if len(used) == whole.latest:  # those before it would not have been taken in any case
        whole = whole.model_copy(update={"first_sequence": min(used)})
    chosen = baselines.matching(stream, whole, order.last_sequence)
    listed = baselines.first_of(connection, chosen, 0, len(used) + _MOST_LISTED)
    return Excluded(
        reason=request.exclusion_reason,
        scans=max(baselines.count(connection, chosen) - len(used), 0),
        spans=runs(sorted(set(listed) - set(used)))[:MOST_SPANS],
    )


def in_sequences(
    connection: Connection,
    stream: StreamState,
    review: BaselineReview,
    sequences: Sequence[int],
    earlier: Exclusions,
) -> VersionReview:
    """`sequences` are those of the review's rows. The proposal keeps the `earlier` exclusions."""
    rows = _identities(connection, stream, sequences) if review.spans or review.wild else {}
    ranges, part_ids = list(earlier.ranges), list(earlier.part_ids)
    part_ids += [rows[part.row].part_id for part in review.wild]
    proposed = [span for span in review.spans if span.proposed]
    for span in proposed:
        members = _members(span, rows)
        exact = _range_of(members, rows.values())
        if exact and len(ranges) < MAX_EXCLUDED_RANGES:
            ranges.append(exact)
        else:
            part_ids += [scan.part_id for scan in members]
    part_ids = list(dict.fromkeys(part_ids))[:MAX_EXCLUDED_PARTS]
    proposal = earlier.model_copy(update={"ranges": ranges, "part_ids": part_ids})
    reasons = [span.reason.rstrip(".") for span in proposed]
    reasons += [f"wild parts: {len(review.wild)}"] if review.wild else []
    reason = f"Proposed by the baseline's review: {'; '.join(reasons)}."[:MAX_REASON_LENGTH]
    return VersionReview(
        parts=review.parts,
        stable=review.stable,
        spans=[
            UnstableScans(
                **dict(span) | {"first": rows[span.first.row], "last": rows[span.last.row]}
            )
            for span in review.spans
        ],
        wild=[WildScan(**dict(part) | dict(rows[part.row])) for part in review.wild],
        exclude=proposal if reasons else None,
        exclusion_reason=reason if reasons else None,
    )


def _range_of(members: Sequence[BaselineScan], every: Collection[BaselineScan]) -> TimeRange | None:
    """By time, or else by arrival. None where either would take good scans with it."""
    times = [scan.measured_at for scan in members if scan.measured_at]
    if len(times) == len(members):
        since, until = min(times), max(times) + _INSTANT
        taken = sum(since <= scan.measured_at < until for scan in every if scan.measured_at)
        return TimeRange(since=since, until=until) if taken == len(members) else None
    first, last = min(scan.sequence for scan in members), max(scan.sequence for scan in members)
    taken = sum(first <= scan.sequence <= last for scan in every)
    return TimeRange(first_sequence=first, last_sequence=last) if taken == len(members) else None


def _identities(
    connection: Connection, stream: StreamState, sequences: Sequence[int]
) -> dict[int, BaselineScan]:
    """By row."""
    found = {}
    for some in pieces(sequences, MAX_PAGE_ITEMS):
        for sequence, part_id, time, _ in scans.listed(connection, stream.id, some):
            found[sequence] = BaselineScan(sequence=sequence, part_id=part_id, measured_at=time)
    return {row: found[sequence] for row, sequence in enumerate(sequences)}


def _members(span: UnstableSpan, rows: Mapping[int, BaselineScan]) -> list[BaselineScan]:
    order = order_of_times([scan.measured_at for scan in rows.values()]).tolist()
    first, last = sorted(order.index(end.row) for end in (span.first, span.last))
    return [rows[row] for row in order[first : last + 1]]
