"""Giving a part number that a station hasn't seen before a stream of its own."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

from sqlalchemy import Connection

from varisource_schemas.streams import MAX_STREAM_NAME_LENGTH, STREAM_NAME_PATTERN, StreamSettings
from varisource_services.store import audit, rules, stations, streams
from varisource_services.store.streams import StreamState
from varisource_services.streams import life_cycle
from varisource_services.streams.stream_setup import OF_THE_STATION

_MARK_DIGITS = 6


def room(station: StreamState, members: Iterable[stations.Member]) -> int:
    """For how many more part numbers."""
    in_use = sum(bool(each.part_number) and each.state != "archived" for each in members)
    return max(station.settings.max_part_numbers - in_use, 0)


def start(connection: Connection, station: StreamState, senders: Mapping[str, str]) -> None:
    """As many as there is room for. `senders` says who sent each. Needs the station's lock."""
    members = stations.members(connection, station.name)
    known = {each.part_number for each in members}
    settings = StreamSettings(**station.settings.model_dump(exclude=set(OF_THE_STATION)))
    for part_number in [each for each in senders if each not in known][: room(station, members)]:
        names, sender = _names(station.name, part_number), senders[part_number]
        name = next(each for each in names if streams.create(connection, each, settings))
        stations.assign(connection, name, station.name, part_number)
        audit.record(
            connection,
            sender,
            "stream.created",
            name,
            settings=settings.model_dump(mode="json"),
            station=station.name,
            part_number=part_number,
        )
        if settings.fail_flagged:
            rules.revise(connection, name, sender)
        if station.state == "paused":
            new = streams.get(connection, name)
            life_cycle.move(connection, new, "paused", sender, station=station.name)


def _names(station: str, part_number: str) -> Iterator[str]:
    """STATION.PART_NUMBER where that is a name, and then as much of it as fits, with a mark."""
    plain = f"{station}.{part_number}"
    if re.fullmatch(STREAM_NAME_PATTERN, plain):
        yield plain
    stem = re.sub(r"[^A-Za-z0-9._]+", "-", plain)[: MAX_STREAM_NAME_LENGTH - _MARK_DIGITS - 1]
    for attempt in count():
        mark = hashlib.sha256(f"{attempt} {plain}".encode()).hexdigest()[:_MARK_DIGITS]
        yield f"{stem.rstrip('-')}-{mark}"
