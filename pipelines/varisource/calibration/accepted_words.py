"""What a model's limits accept as normal, in words."""

from collections.abc import Mapping

import numpy as np

from varisource.calibration.limits import Limits
from varisource.scans import Array
from varisource.units import quantity

ACCEPTED = "Accepted as normal: "
WATCHED = "Not accepted as normal: "
_WORTH_SAYING = 0.5  # of the largest effect, in σ


def describe_accepted(limits: Limits, units: Mapping[int, str]) -> list[str]:
    """A sentence for each tag. `units` are those of the sources, by their numbers."""
    sigmas, sentences = np.array([each.within for each in limits.reference.sources]), []

    def sizes(amounts: Array) -> str:
        said = amounts / sigmas >= _WORTH_SAYING * (amounts / sigmas).max()
        return " and ".join(
            f"{quantity(amount, unit)} on source {number}"
            for (number, unit), amount, is_said in zip(units.items(), amounts, said, strict=True)
            if is_said
        )

    for each in limits.accepted:
        span = sizes(np.ptp(each.offsets, axis=0))
        if each.values:
            sentences.append(
                f"each of the {len(each.values)} values of {each.tag} has a centre of its own. "
                f"They span {span}. A part is judged against its own."
            )
        else:
            low, high = (quantity(each.knots[end], "", 3) for end in (0, -1))
            sentences.append(
                f"parts follow {each.tag}, by {span} as it goes from {low} to {high}. A part is "
                "judged against that, and what goes well beyond it counts as a change."
            )
    for cycle in (each for each in limits.reference.groups if not each.tagged):
        sentences.append(
            f"a pattern repeats every {len(cycle.values)} parts, with levels that span "
            f"{sizes(np.ptp(cycle.means, axis=0)[:-2])}. Alarms compare a part with its "
            "place in it. With a tag for the cavity, flags and charts would too."
        )
    if lots := limits.reference.lots:
        sentences.append(
            f"each {lots.tag} has a level of its own, with a standard deviation of "
            f"{sizes(lots.between)} among the baseline's {len(lots.levels)}. A step within one, or "
            "a level far beyond theirs, counts as a change."
        )
    return [ACCEPTED + sentence for sentence in sentences] + [
        f"{WATCHED}{each.setting} is a setting, which the baseline held for about {each.hold:.0f} "
        f"parts at a time. Source {number} raises an alarm when it goes clearly further than in "
        "those runs, or stays off for longer. For tighter limits, train on parts of one setting."
        for number, each in zip(units, limits.reference.sources, strict=True)
        if each.hold
    ]
