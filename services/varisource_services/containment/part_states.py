"""Whether one part may go on, for a station further down."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from sqlalchemy import Connection

from varisource.spc.verdicts import in_words
from varisource_schemas.containment import Disposition, PartState
from varisource_schemas.parts import Part
from varisource_services.containment.suspects import range_of
from varisource_services.errors import NotFoundError
from varisource_services.store import alarms, holds, parts, stations, streams
from varisource_services.store.streams import StreamState


def look_up(connection: Connection, name: str, part_id: str) -> PartState:
    """A station answers for its part numbers. If several have the id, any of them can stop it."""
    stream, found = streams.get(connection, name), []
    members = stations.members(connection, name) if stream.is_station else []
    for each in [streams.get(connection, member.name) for member in members] or [stream]:
        with suppress(NotFoundError):
            found.append(_state(connection, each, parts.get(connection, each, part_id)))
    if not found:
        raise NotFoundError(f"Stream {name!r} has no part {part_id!r}, so it was not checked.")
    return min(found, key=lambda each: each.may_pass)


def _state(connection: Connection, stream: StreamState, part: Part) -> PartState:
    decided = holds.states_of(connection, stream.id, [part.part_id])[part.part_id]
    held = holds.held_under(decided)
    pointing = [n for n in _pointing_to(connection, stream, part) if n not in decided]
    state: Disposition | Literal["clear"] = "released" if decided else "clear"
    words = ["It was released."] if decided else []
    if "scrapped" in decided.values():
        state, pointing, words = "scrapped", [], ["It is scrapped."]
    elif held:
        state, words = "held", [f"It is held {_under(held)}."]
    elif pointing:
        state, words = "suspect", [f"It is suspect {_under(pointing)}, and nobody has decided."]
    verdicts = {"pass": "It passed.", "fail": "It failed:", "none": "It has no verdict:"}
    failed_before = any(each.verdict == "fail" for each in part.other_scans)
    words += [verdicts[part.verdict], in_words(part.verdict_reasons)]
    words += ["An earlier scan of it failed."] * failed_before
    return PartState(
        part_id=part.part_id,
        stream=stream.name,
        may_pass=part.verdict == "pass" and state in ("clear", "released"),
        state=state,
        verdict=part.verdict,
        failed_before=failed_before,
        alarms=sorted([*filter(None, held), *pointing]),
        message=" ".join(filter(None, words)),
    )


def _pointing_to(connection: Connection, stream: StreamState, part: Part) -> Iterator[int]:
    """Closing an alarm whose parts were never held lets them go."""
    live = [each for each in (part, *part.other_scans) if not each.history]
    first = min((each.sequence for each in live), default=part.sequence)
    for case in alarms.reaching(
        connection, stream.id, first, holds.standing(connection, stream.id)
    ):
        span = range_of(connection, case)
        within = (s for s in live if span.first <= s.sequence <= (span.last or s.sequence))
        if any(span.takes(scan.tags) for scan in within):
            yield case.alarm.id


def _under(holders: Sequence[int | None]) -> str:
    return " and ".join(f"under alarm {each}" if each else "by hand" for each in holders)
