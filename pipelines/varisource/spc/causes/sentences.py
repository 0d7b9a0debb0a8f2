"""A diagnosis in one plain sentence, and the advice that goes with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo

from varisource.spc.causes.comparison import NOTHING_OF_ITS_OWN
from varisource.spc.causes.knob_words import advise
from varisource.units import (
    Units,
    dent_or_bump,
    in_channel,
    place_on_profile,
    place_on_surface,
    quantity,
)
from varisource_schemas.diagnoses import Diagnosis, Pattern

_RAISED_RESIDUAL = 1.25
_RAISED_FOR_ALL = 1.05
_WORTH_A_MENTION = 1.5  # σ
_RETRAIN = (
    "The model has not seen this shape. If it is a fault, mend it; if it is here to stay, "
    "retrain on parts that have it."
)


@dataclass(frozen=True)
class Telling:
    """What the sentence needs besides the diagnosis."""

    names: Mapping[int, str]
    units: Units
    zone: tzinfo | None
    last_part_id: str | None  # if the change is over
    only: bool  # whether the first suspect's group alone has changed
    reason: str  # the commonest, for unscored parts; or the tags that they lack
    unconfirmed: int  # the parts since the signal, if they don't bear it out
    on_top: bool  # whether the parts just before were not the usual ones
    lookalike: tuple[str, int] | None  # another part number, and how many parts look like it


def sentence(found: Diagnosis, telling: Telling) -> str:
    when, over = _when(found, telling), telling.last_part_id is not None
    if telling.unconfirmed:
        subject = (
            f"Source {found.source} ({telling.names[found.source]})"
            if found.source
            else "The residual"
        )
        later = f"the {telling.unconfirmed:,} parts since the alarm are as usual"
        return f"{subject} strayed briefly near {_start(found, telling.zone)}; {later}."
    if found.source is None:
        what, detail = _of_whole_scans(found, telling, over)
    else:
        move = found.moves[0]
        verb = {
            "shift": "was off" if over else "has moved",
            "drift": "drifted" if over else "has drifted",
            "scatter": f"{'scattered' if over else 'has scattered'} "
            f"{move.scatter:.1f} times as much as usual",
        }[found.kind]
        what = f"Source {move.source} ({telling.names[move.source]}) {verb}"
        detail = f"{move.words} ({move.sigmas:+.1f}σ{' on its chart' * found.misfit})"
        if telling.on_top and found.change:
            detail = f"{found.change}; against the usual part, {detail}"
        if any((e.source, e.log) == (move.source, "unfollowed") for e in found.knobs):
            what = what.removesuffix(verb) + "has not followed its log"
            detail = f"against what that calls for, {detail}"
        if found.kind == "scatter":
            detail = f"one standard deviation {'was' if over else 'is now'} {move.words}"
    where = also = ""
    if found.suspects and (first := found.suspects[0]).kind == "group":
        group = f"on {first.tag} {first.value}"
        where = f", {group} only" if telling.only else f", most {group}"
        also = "".join(
            f"; {each.evidence}"
            for each in found.suspects[1:]
            if (each.kind, each.tag) == (first.kind, first.tag)
        )
    elif found.suspects:
        also = f"; {found.suspects[0].evidence}"
    others = [e for e in found.moves if e.source != found.source and e.words != NOTHING_OF_ITS_OWN]
    if others:
        move = max(others, key=lambda each: abs(each.sigmas))
        leading = abs(found.moves[0].sigmas) if found.source else 0
        if abs(move.sigmas) >= max(_WORTH_A_MENTION, leading / 2) or move.words in found.change:
            detail += f", with source {move.source} off by {move.sigmas:+.1f}σ: {move.words}"
    if telling.lookalike:
        other, count = telling.lookalike
        also += f"; {count:,} of the {found.parts:,} parts look like {other}"
    elif found.misfit:
        also += "; the model no longer fits these parts, so the size is from the scans alone"
    return f"{what} {when}{where}: {detail}{also}."


def advice(found: Diagnosis, telling: Telling) -> str:
    if telling.unconfirmed:
        return "This may be one of the false alarms that the budget allows."
    if telling.lookalike:
        return "Check the tag that the line sends."
    groups = [each for each in found.suspects[:1] if each.kind == "group"]
    first = advise(found.knobs) or "".join(f"Look at {e.tag} {e.value} first." for e in groups)
    return " ".join(filter(None, [first, _usual_advice(found, telling, bool(groups))]))


def _usual_advice(found: Diagnosis, telling: Telling, of_a_group: bool) -> str:
    if found.kind == "untagged":
        return "Send the tag as the baseline had it. For a value that is new, take new limits."
    if found.kind == "dropouts" and telling.units.channels:
        return "Check the sensor and its wiring, and that the line still sends every channel."
    if found.kind in ("unscored", "dropouts"):
        return "Check the scanner's window, its trigger, and how the parts lie."
    if found.kind == "residual":
        noisier = (
            "Check the scanner for noise, and the flagged parts for marks. If this is here to "
            "stay, retrain."
        )
        if found.pattern:
            return _RETRAIN
        return "Look at the flagged parts, and at what handles them." if found.change else noisier
    if (found.residual_ratio or 1) >= _RAISED_RESIDUAL:
        return (
            f"The residual is also {found.residual_ratio:.1f} times the usual, so the sources "
            "don't tell the whole change. If it was deliberate, retrain."
        )
    unasked = any(each.log in ("unmoved", "unfollowed") for each in found.knobs)
    no_new_level = found.kind == "scatter" or of_a_group or telling.last_part_id or unasked
    return "" if no_new_level else "If the change was deliberate, take new limits."


def _when(found: Diagnosis, telling: Telling) -> str:
    start = _start(found, telling.zone)
    if telling.last_part_id is None:
        return f"since {start}"
    return f"from {start}{',' * bool(found.first_measured_at)} to part {telling.last_part_id}"


def _start(found: Diagnosis, zone: tzinfo | None) -> str:
    part, time = f"part {found.first_part_id}", found.first_measured_at
    if time is None:
        return part
    time = time.astimezone(zone) if zone and time.tzinfo else time
    return f"{part}, at {time:%H:%M} on {time.day} {time:%b}"


def _of_whole_scans(found: Diagnosis, telling: Telling, over: bool) -> tuple[str, str]:
    share, ratio = found.share or 0, found.residual_ratio or 1
    hits = round(share * found.parts)
    count = f"All {hits:,} parts" if hits == found.parts else f"{hits:,} of {found.parts:,} parts"
    if found.kind == "unscored":
        return f"{count} could not be scored", telling.reason
    if found.kind == "untagged":
        what = f"{count} {'had' if over else 'have had'} no known value of {telling.reason}"
        return what, "a change that stays within what is normal for other values doesn't show"
    if found.kind == "dropouts":
        return f"{count} {'lacked' if over else 'have lacked'} readings", telling.reason
    only_some = hits > 1 and share < 0.5 and ratio < _RAISED_FOR_ALL
    parts = f"{count if only_some else 'Parts'} {'had' if over else 'have had'}"
    if found.pattern:
        what = found.change or _mark(found.pattern, telling.units)
        return f"{parts} a shape that no source explains", what
    if found.change:
        return f"Parts {'had' if over else 'have had'} marks that no source explains", found.change
    size = "far above" if only_some else f"{ratio:.2f} times"
    return f"{parts} a higher residual", f"{size} the usual, in no one place"


def _mark(pattern: Pattern, units: Units) -> str:
    units = units.of(channel := pattern.channel or "")
    what = dent_or_bump(pattern.depth, quantity(abs(pattern.depth), units.z), units)
    if len(pattern.at) > 1:
        place = place_on_surface(pattern.at[0], pattern.at[1], units.z)
    else:
        place = place_on_profile(pattern.at[0], units)
    wide = "long" if units.x_is_time else "wide"
    what = "a hole" if pattern.hole else f"{what} and"
    return f"{what} {quantity(pattern.extent, units.x)} {wide}, near {place}{in_channel(channel)}"
