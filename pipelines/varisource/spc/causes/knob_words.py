"""What to do about a knob, in words."""

from collections.abc import Sequence

from varisource.sources.steering_words import describe_span, in_span, moved_together, names_of
from varisource.units import name_and_unit, rounded
from varisource_schemas.diagnoses import Knob


def advise(knobs: Sequence[Knob]) -> str:
    words = []
    for knob in knobs:
        words.append(_of_groups(knob) if knob.span is None else _of_a_setting(knob, knob.span))
        if knob.together:
            words.append(moved_together(knob.tag, knob.together))
    if observed := [each.tag for each in knobs if each.direction and not each.independent]:
        words.append(
            f"This rests on association: the baseline did not vary {names_of(observed)} "
            "independently."
        )
    return " ".join(words)


def _of_groups(knob: Knob) -> str:
    name = name_and_unit(knob.tag)[0]
    seen = f"The parts look like those of {name} {knob.as_if}"
    if knob.log == "unmoved":
        return (
            f"{seen}, but are logged as {knob.logged}. {_check(knob, 'what the line is running')}"
        )
    return f"{seen}, {'and are logged so' if knob.log == 'agrees' else 'but lack that tag'}."


def _of_a_setting(knob: Knob, span: tuple[float, float]) -> str:
    name, unit = name_and_unit(knob.tag)

    def value(number: float | str | None) -> str:
        return in_span(float(number or 0), span, unit)

    def place(number: float) -> str:
        if span[0] <= number <= span[1]:
            return f"at {value(number)}"
        return f"below {value(span[0])}" if number < span[0] else f"above {value(span[1])}"

    seen = place(float(knob.as_if))
    if knob.at_least is not None and (nearer := place(knob.at_least)) != seen:
        seen += f", or only {nearer} if its log is just noisy"
    seen, check = f"as if it were {seen}", _check(knob, "its actuator and its sensor")
    if knob.at_least is not None and not knob.also_moved:
        check = (
            "The parts follow that log only loosely, so another cause with the same effect is as "
            "likely as its actuator or its sensor."
        )
    if knob.log == "unfollowed":
        return (
            f"The logged {name} has gone from {value(knob.usual)} to {value(knob.logged)}, and the "
            f"scans have not moved with it: the parts still look {seen}. Check its actuator and "
            "its sensor."
        )
    if knob.log == "unmoved":
        return (
            f"The scans have moved, and the logged {name} has not moved with them: it is "
            f"{value(knob.logged)}, but the parts look {seen}. {check}"
        )
    was = "" if knob.usual is None else f", against a usual {value(knob.usual)}"
    logged = f"It is logged at {value(knob.logged)}{was}"
    words = [f"To bring the process back, {knob.direction} {name}"]
    if knob.amount is not None and knob.margin is not None:
        step = min(knob.margin / 2, knob.amount / 10)
        words[0] += f" by {rounded(knob.amount, step)} ± {rounded(knob.margin, step, unit)}"
    words[0] += "."
    words += {
        "agrees": [f"{logged}."],
        "partly": [f"{logged}, which explains only a part: the parts look {seen}.", check],
        "unclear": [f"The parts look {seen}, and they are too few to tell if its log agrees."],
        "missing": [f"The parts look {seen}, and it is no longer logged."],
    }[knob.log]
    if knob.log == "agrees" and _falls_short(knob):
        words.append(f"The parts look {seen}, so something else may have moved too.")
    if knob.amount is None:
        words.append(
            f"The baseline saw only {describe_span(span, unit)}, so no amount can be given."
        )
    return " ".join(words)


def _falls_short(knob: Knob) -> bool:
    """Whether the scans have gone clearly further than the log."""
    further = (float(knob.as_if) - float(knob.logged or 0)) * (
        -1 if knob.direction == "raise" else 1
    )
    return bool(knob.amount and knob.margin and further > knob.margin + knob.amount / 5)


def _check(knob: Knob, first: str) -> str:
    if knob.also_moved:
        return (
            f"Look first at {names_of(knob.also_moved)}, which moved and can do the same to parts."
        )
    return f"Check {first}, and then other causes with the same effect."
