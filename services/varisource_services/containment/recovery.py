"""Whether the process is back after an alarm. Closing it proves nothing: only charted parts do."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection

from varisource.spc.containment import SuspectRange
from varisource.spc.verdicts import tally
from varisource_schemas.containment import Recovery
from varisource_services.store import alarms, charts, periods, scores
from varisource_services.store.alarms import Case
from varisource_services.store.streams import StreamState

FEWEST_PARTS, MOST_PARTS = 100, 2_000
_DETECTION_TIMES = 3  # the charts get so many times as long as they took to see the change


def recovery_of(
    connection: Connection, stream: StreamState, case: Case, span: SuspectRange
) -> Recovery:
    alarm = case.alarm
    if alarm.accepted:
        words = "The process was not brought back: the change was accepted as the new normal."
        return Recovery(kind="accepted", sentence=words, last_sequence=None)
    restart = periods.restart_after(connection, stream.id, alarm.raised_sequence)
    if span.last is None:
        words = "The process is not known to be back to normal."
        return Recovery(kind="going_on", sentence=words, last_sequence=None)
    took = alarm.raised_sequence - alarm.first_sequence
    needed = min(max(FEWEST_PARTS, _DETECTION_TIMES * took), MOST_PARTS)
    end = alarm.ended_sequence or min(stream.last_sequence, (restart or 2**62) - 1)
    since = charts.first_live(
        connection,
        stream.id,
        range(span.last + 1, end + 1),
        MOST_PARTS if alarm.ended_sequence else needed,
    )
    last = since[-1] if since else None
    if later := alarms.following(connection, case, span.last + 1, last or span.last):
        words = f"The parts that followed don't show that the process is back: see alarm {later}."
        return Recovery(kind="followed", sentence=words, last_sequence=last)
    if alarm.ended_sequence or len(since) == needed:
        return Recovery(kind="back", sentence=_back(connection, stream, since), last_sequence=last)
    words = (
        f"It takes {needed:,} parts after the suspects, with no alarm, to show that the process "
        f"is back to normal. {len(since):,} have been charted"
    )
    words += " before the limits changed." if restart else " so far."
    return Recovery(kind="unconfirmed", sentence=words, last_sequence=last)


def _back(connection: Connection, stream: StreamState, since: Sequence[int]) -> str:
    if not since:
        return "The charts show that the process is back to normal."
    first, last = (charts.part_at(connection, stream.id, n)[0] for n in (since[0], since[-1]))
    words = (
        f"The process is back to normal: the {len(since):,} scans from {first} to {last} raised "
        "no alarm under the same limits."
    )
    judged = scores.judgements(connection, stream.id, since).values()
    if not any(each.rules for each in judged):
        return words
    return f"{words} {tally(Counter(each.verdict for each in judged))}"
