"""What can be said of an alarm at once, with no look at its parts."""

from datetime import datetime

from varisource.spc.watch.monitor import Signal
from varisource.units import quantity
from varisource_schemas.diagnoses import AlarmKind, Diagnosis

_SEEN: dict[AlarmKind, str] = {
    "shift": "{} has shifted",
    "drift": "{} has been drifting",
    "scatter": "{} has scattered more than usual",
    "residual": "Parts have had a shape that the sources don't explain",
    "unscored": "Parts could not be scored",
    "untagged": "Parts have lacked a known value of a tag that they are adjusted for",
    "dropouts": "Scans have had more dropouts than usual",
}


def of_signal(signal: Signal, began: int, part_id: str, measured_at: datetime | None) -> Diagnosis:
    """The part is the one at `began`."""
    seen = _SEEN[signal.kind].format(f"Source {signal.source}" if signal.source else "The process")
    sentence = f"{seen} since about part {part_id}."
    bare = _bare(signal.kind, sentence, began, part_id, measured_at)
    likely = began, signal.raised
    return bare.model_copy(update={"source": signal.source, "start_range": likely})


def of_silence(
    quiet: float, pace: float, sequence: int, part_id: str, measured_at: datetime | None
) -> Diagnosis:
    """The part is the last that came. `quiet` and `pace` are in seconds."""
    sentence = (
        f"No scan has come for {_lasting(quiet)} since part {part_id}, "
        f"where one is expected every {_lasting(pace)}."
    )
    advice = "Check the line, its scanner and the sender. Pause the stream for a planned stop."
    bare = _bare("silence", sentence, sequence, part_id, measured_at)
    return bare.model_copy(update={"advice": advice})


def _lasting(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return "second" if seconds == 1 else quantity(seconds, "seconds", 3)


def _bare(
    kind: AlarmKind, sentence: str, sequence: int, part_id: str, measured_at: datetime | None
) -> Diagnosis:
    return Diagnosis(
        kind=kind,
        sentence=sentence,
        source=None,
        first_sequence=sequence,
        first_part_id=part_id,
        first_measured_at=measured_at,
        start_range=(sequence, sequence),
        parts=0,
        moves=[],
        residual_ratio=None,
        share=None,
        pattern=None,
        suspects=[],
        advice="",
    )
