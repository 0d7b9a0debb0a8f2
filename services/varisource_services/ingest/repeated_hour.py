"""When clocks go back, an hour's zone-less times come twice. Their order tells which is meant."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from sqlalchemy import Connection

from varisource_services.store import scans
from varisource_services.store.scans import Identity, KnownScan, NewScan

OVERTAKING = timedelta(minutes=5)  # a scan this far behind the one before was merely held up
_AROUND = timedelta(hours=1)


def identities(batch: Sequence[NewScan]) -> Iterator[Identity]:
    """Every one that these scans may turn out to have."""
    for new in batch:
        yield new.identity
        if new.an_hour_on:
            yield new.part_id, new.an_hour_on


def settle(
    connection: Connection,
    stream_id: int,
    batch: Sequence[NewScan],
    known: Mapping[Identity, KnownScan],
) -> None:
    """Give the later time to those that would else run backwards. Needs the stream's lock."""
    previous = None
    twice = [new.measured_at for new in batch if new.measured_at and new.an_hour_on]
    # A batch that holds the step back needs no guide, and may be filling in behind later scans.
    has_both = any(OVERTAKING < one - following < _AROUND for one, following in pairwise(twice))
    for new in batch:
        if (first := new.measured_at) and (second := new.an_hour_on):
            since, until = first - _AROUND, second + _AROUND
            if not (previous and since <= previous <= until):
                previous = (
                    None if has_both else scans.last_to_arrive(connection, stream_id, since, until)
                )
            runs_backwards = previous is not None and first < previous - OVERTAKING
            if not _is_stored(new, first, known) and (
                runs_backwards or _is_stored(new, second, known)
            ):
                new.measured_at = second
        previous = new.measured_at or previous


def _is_stored(new: NewScan, time: datetime, known: Mapping[Identity, KnownScan]) -> bool:
    stored = known.get((new.part_id, time))
    return stored is not None and stored.digest == new.digest
