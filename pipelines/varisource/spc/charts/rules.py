"""The Western Electric and Nelson run rules. Each marks the point that completes its pattern."""

from collections.abc import Iterable

import numpy as np

from varisource.errors import VarisourceError
from varisource.scans import Array
from varisource_schemas.charts import RULE_SETS, RULES, Rule

LONGEST_PATTERN = 15
# So many of so many points in a row lie beyond so many sigmas, on one side.
_ZONES: dict[Rule, tuple[int, int, int]] = {
    "2_of_3": (2, 3, 2),
    "4_of_5": (4, 5, 1),
    "8_on_one_side": (8, 8, 0),
    "9_on_one_side": (9, 9, 0),
}


def run_rules(names: Iterable[str]) -> list[Rule]:
    """Those that these names of rules and of sets stand for, besides the limit rule."""
    chosen: set[str] = set()
    for name in [names] if isinstance(names, str) else names:
        if name not in RULES and name not in RULE_SETS:
            known = ", ".join([*RULE_SETS, *RULES])
            raise VarisourceError(f"Unknown rule {name!r}. Choose from {known}.")
        chosen.update(RULE_SETS.get(name, [name]))
    return [rule for rule in RULES if rule in chosen and rule != "beyond_limit"]


def broken(rule: Rule, values: Array, sigmas: Array, upper_only: bool) -> Array:
    """`values` (points,) lie `sigmas` from the centre line. None of them is missing."""
    sides = (1,) if upper_only else (1, -1)
    if rule in _ZONES:
        count, among, beyond = _ZONES[rule]
        return _either(_hits(side * sigmas > beyond, count, among) for side in sides)
    if rule == "15_near_centre":
        return _hits(np.abs(sigmas) < 1, 15, 15)
    if rule == "8_away_from_centre":
        one_sided = _either(_hits(side * sigmas > 1, 8, 8) for side in (1, -1))
        return np.asarray(_hits(np.abs(sigmas) > 1, 8, 8) & ~one_sided)
    steps = np.sign(np.diff(values, prepend=values[:1]))
    if rule == "6_in_a_trend":
        return _either(_hits(steps == side, 5, 5) for side in sides)
    turns = steps * np.append(0, steps)[:-1] < 0
    return _hits(turns, 12, 12)  # 14 points make 13 steps, with 12 turns between them


def _hits(hit: Array, count: int, among: int) -> Array:
    """Where a hit is at least the `count`th of the last `among` points."""
    recent = hit.cumsum()
    recent[among:] = recent[among:] - recent[:-among]
    return np.asarray(hit & (recent >= count))


def _either(sides: Iterable[Array]) -> Array:
    return np.asarray(np.logical_or.reduce(list(sides)))
