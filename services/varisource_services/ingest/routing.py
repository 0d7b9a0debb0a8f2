"""Which of a station's streams each scan goes to.

Scans are routed and scored outside the station's lock. Under it they are routed once more, so that
one scan can't be stored in two streams, whatever its tag says each time. A stored scan never moves:
sent again with another part number, it is a duplicate that takes the corrected tag. Two different
measurements may share a part id and a time if their part numbers differ, as from a family mould.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from varisource_schemas.rejections import Refusal
from varisource_schemas.scans import Outcome
from varisource_services.alarms import watching
from varisource_services.ingest.recording import Prepared, Share, record
from varisource_services.scoring import Scorers
from varisource_services.store import stations, streams, tags
from varisource_services.store.database import Database
from varisource_services.store.scans import NewScan
from varisource_services.store.stations import Measurement
from varisource_services.store.streams import StreamState
from varisource_services.streams import part_numbers


@dataclass(frozen=True)
class Plan:
    """A batch, and each stream's share of it. The station's own has what is refused there."""

    batch: list[Prepared]
    shares: list[Share]
    destinations: list[str | None] = field(default_factory=list)  # at a station: by name


def plan(database: Database, station: StreamState, batch: list[Prepared]) -> Plan:
    """A new part number gets its stream."""
    with database.read() as connection:
        destinations = _destinations(connection, station, batch)
        senders = {
            part_number: each.arrival.delivery.sender
            for each, name in zip(batch, destinations, strict=True)
            if not (name or each.refusal) and (part_number := _part_number(station, each))
        }
        if not senders:
            return _plan(connection, station, batch, destinations)
    with database.write() as connection:
        # If it has changed meanwhile, the scans are planned again before they are stored.
        locked = streams.find(connection, station.name, lock=True)
        if locked and locked.terms == station.terms:
            part_numbers.start(connection, locked, senders)
        return _plan(connection, station, batch, _destinations(connection, station, batch))


def plan_ahead(database: Database, station: StreamState, batch: list[Prepared]) -> Plan:
    """As `plan`, but an empty stream that is not stored stands in for each new part number's."""
    with database.read() as connection:
        room = part_numbers.room(station, stations.members(connection, station.name))
        new: dict[str, list[Prepared]] = {}
        others, destinations = [], []
        for each, name in zip(batch, _destinations(connection, station, batch), strict=True):
            number = None if name or each.refusal else _part_number(station, each)
            if number and (number in new or len(new) < room):
                new.setdefault(number, []).append(each)
            else:
                others.append(each)
                destinations.append(name)
        shares = _plan(connection, station, others, destinations).shares
    empty = replace(station, id=0, period=None)
    return Plan(batch, [*shares, *((empty, share) for share in new.values())])


def plan_by_tag(database: Database, station: StreamState, batch: list[Prepared]) -> Plan:
    """For scans that are only scored."""
    with database.read() as connection:
        names = _by_tag(station, stations.members(connection, station.name), batch)
        return _plan(connection, station, batch, names, only_scored=True)


def store(
    connection: Connection, station: StreamState, planned: Plan, scorers: Scorers
) -> list[Outcome] | None:
    """None if the plan no longer holds. Needs the station's lock."""
    locked = []
    for seen, share in planned.shares:
        stream = streams.find(connection, seen.name, lock=True)
        if stream is None or stream.terms != seen.terms:
            return None
        locked.append((stream, share))
    if _destinations(connection, station, planned.batch) != planned.destinations:
        return None
    outcomes = in_order(planned, record(connection, locked, scorers))
    live = (
        outcome.status in ("scored", "waiting") and each.new and not each.new.history
        for each, outcome in zip(planned.batch, outcomes, strict=True)
    )
    if any(live) and (silence := stations.hear(connection, station)):
        watching.end(connection, station, silence, station.last_sequence)
        streams.mark_silence(connection, station.id, None)
    return outcomes


def in_order(planned: Plan, of_each_share: Iterable[Sequence[Outcome]]) -> list[Outcome]:
    """As the scans came, each naming its stream."""
    by_scan = {}
    for (stream, share), outcomes in zip(planned.shares, of_each_share, strict=True):
        for each, outcome in zip(share, outcomes, strict=True):
            named = {} if outcome.rejection else {"stream": stream.name}
            by_scan[id(each)] = outcome.model_copy(update=named)
    return [by_scan[id(each)] for each in planned.batch]


def _plan(
    connection: Connection,
    station: StreamState,
    batch: list[Prepared],
    destinations: list[str | None],
    only_scored: bool = False,
) -> Plan:
    shares: dict[str, list[Prepared]] = {}
    for each, name in zip(batch, destinations, strict=True):
        if not (name or each.refusal):
            each.refusal = _no_destination(station, _part_number(station, each), only_scored)
        shares.setdefault(name or station.name, []).append(each)
    found = [(streams.get(connection, name), share) for name, share in shares.items()]
    return Plan(batch, found, destinations)


def _destinations(
    connection: Connection, station: StreamState, batch: Sequence[Prepared]
) -> list[str | None]:
    """A measurement that is stored already goes where it is, as a duplicate."""
    members = stations.members(connection, station.name)
    measurements = [_measurements(each.new) if each.new else [] for each in batch]
    holders = stations.holders(connection, members, {m for its in measurements for m in its})
    destinations = []
    for own, its in zip(_by_tag(station, members, batch), measurements, strict=True):
        held_by = [name for measurement in its for name in holders.get(measurement, ())]
        if own and its and not held_by:
            holders[its[0]] = [own]  # it may come twice in this batch
        destinations.append(own if own in held_by else min(held_by, default=own))
    return destinations


def _by_tag(
    station: StreamState, members: Sequence[stations.Member], batch: Sequence[Prepared]
) -> list[str | None]:
    if not station.settings.part_number_tag:  # it has part numbers from when it had one
        return [station.name] * len(batch)
    names: dict[str | None, str] = {
        each.part_number: each.name for each in members if each.part_number
    }
    return [names.get(_part_number(station, each)) for each in batch]


def _measurements(new: NewScan) -> list[Measurement]:
    times = [new.measured_at, *filter(None, [new.an_hour_on])]
    return [(new.part_id, time, new.digest) for time in times]


def _part_number(station: StreamState, each: Prepared) -> str | None:
    """As text, so that 7, 7.0 and "7" are one. Controllers pad their strings with spaces."""
    value = each.new.tags.get(station.settings.part_number_tag or "") if each.new else None
    return None if value is None else tags.as_stored(value)[0].strip() or None


def _no_destination(station: StreamState, part_number: str | None, only_scored: bool) -> Refusal:
    name, tag = station.name, station.settings.part_number_tag
    if part_number is None:
        message = (
            f"The scan has no tag {tag!r}, which tells station {name!r} its part number. Send it "
            "with that tag, or correct the station's part_number_tag and replay."
        )
    elif only_scored:
        message = f"Station {name!r} has no such part number yet. Send its baseline first."
    else:
        message = (
            f"The scan's {tag!r} is new, and station {name!r} takes no more than "
            f"{station.settings.max_part_numbers} part numbers. If that tag is not the part "
            "number, correct part_number_tag. Otherwise raise max_part_numbers, or archive those "
            "that are no longer made. Then replay."
        )
    return Refusal(cause="mismatch", message=message)
