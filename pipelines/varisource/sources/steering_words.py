"""What ties a source to a tag or to a plain movement, in words."""

from collections.abc import Sequence

import numpy as np

from varisource.sources.source import Source
from varisource.units import Units, in_channel, name_and_unit, place_on_profile, quantity, rounded
from varisource_schemas.steering import PlainMovement, Setting, Steering

LOOSE = 0.8  # the `sure_share` below which a tag's value is told with a caveat
_LIKE_A_GROUP = 0.3  # of the way to the next group
_MOST_LISTED = 6


def describe_steering(source: Source, units: Units) -> str:
    """Whole sentences, or "" for a source that the scans alone have shaped."""
    pin = source.pinned_to
    words = [f"It is pinned to {describe_movement(pin, units)}."] if pin else []
    if not (steering := source.steering):
        return "".join(words)
    name, unit = name_and_unit(steering.tag)
    words += [f"It follows {name}, with a correlation of {steering.follows:.2f} on held-out parts."]
    if setting := steering.setting:
        way = "higher" if setting.per_sigma > 0 else "lower"
        words.append(
            f"One σ up is as if that were {quantity(abs(setting.per_sigma), unit)} {way}, and the "
            f"baseline had {describe_span(setting.span, unit)}."
        )
    else:
        groups = sorted(steering.groups.items(), key=lambda each: each[1])
        shown = groups if len(groups) <= _MOST_LISTED else [groups[0], groups[-1]]
        words.append(f"It has {listed([f'{value} at {mean:+.1f}σ' for value, mean in shown])}.")
    if steering.together:
        words.append(moved_together(steering.tag, steering.together))
    if steering.also:
        verb = "does" if len(steering.also) == 1 else "do"
        words.append(f"Besides, {names_of(steering.also)} {verb} the same to parts.")
    return " ".join(words)


def with_setting(words: str, source: Source, coordinate: float) -> str:
    """The `words` for a part at this coordinate, and what that is in terms of the source's tag."""
    if not (steering := source.steering):
        return words
    (name, unit), sigmas = name_and_unit(steering.tag), coordinate / source.sigma
    if setting := steering.setting:
        at, share = _at(setting, sigmas, unit), sure_share(steering)
        if share < LOOSE and (nearer := _at(setting, share * sigmas, unit)) != at:
            at += f", or only {nearer} if its log is just noisy"
        return f"{words}, as if {name} were {at}"
    group = group_at(steering, sigmas)
    return words if group is None else f"{words}, as with {name} {group}"


def sure_share(steering: Steering) -> float:
    """Of a move in the tag's unit. If the log is only a noisy measure of the cause, the slope
    makes too much of it."""
    return 1.0 if steering.setting and steering.setting.independent else steering.follows**2


def group_at(steering: Steering, sigmas: float) -> str | None:
    """The one whose parts lie at this many standard deviations, if any clearly does."""
    (near, group), (next_near, _), *_ = sorted(
        (abs(mean - sigmas), value) for value, mean in steering.groups.items()
    )
    return group if near <= _LIKE_A_GROUP * (near + next_near) and near <= 1 else None


def describe_movement(movement: PlainMovement, units: Units) -> str:
    where = "the whole curve"
    if movement.between:
        low, high = (place_on_profile(x, units.of(movement.channel)) for x in movement.between)
        where = f"the stretch from {low} to {high}"
    return f"the {movement.kind} of {where}{in_channel(movement.channel)}"


def describe_span(span: tuple[float, float], unit: str) -> str:
    return f"{in_span(span[0], span, '')} to {in_span(span[1], span, unit)}"


def in_span(value: float, span: tuple[float, float], unit: str) -> str:
    """A tag's value, as finely as its range asks for."""
    return rounded(value, float(np.ptp(span)) / 30, unit)


def moved_together(tag: str, others: Sequence[str]) -> str:
    which = "either" if len(others) == 1 else "any of them"
    return (
        f"In the baseline {names_of([tag, *others])} moved together, so {which} may be the cause."
    )


def names_of(tags: Sequence[str]) -> str:
    return listed([name_and_unit(tag)[0] for tag in tags])


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _at(setting: Setting, sigmas: float, unit: str) -> str:
    """Beyond the baseline's range, a straight line could give a pressure below 0."""
    value, (low, high) = setting.as_if(sigmas), setting.span
    near = 0.1 * (high - low)
    if low - near <= value <= high + near:
        return f"at {in_span(value, setting.span, unit)}"
    way, end = ("below", low) if value < low else ("above", high)
    return f"well {way} {in_span(end, setting.span, unit)}"
