"""Which tags get a source of their own, and what is said of each."""

from dataclasses import dataclass, field

import numpy as np
from scipy.stats import zscore

from varisource.models.steering.reading import Reading
from varisource.models.steering.targets import Target
from varisource.scans import Array
from varisource.tags import spelling
from varisource_schemas.steering import Setting, Steering

_CLEAR = 0.15  # of the tag's variance must be read off held-out runs
_BY_CHANCE = 1e-3  # of baselines, all tags together
_AT_ALL = 3.0  # standard errors, for a tag that the user has named
_AMONG_RUNS = 4.0  # likewise
_TOGETHER = 0.8  # a correlation
_UNRELATED = 0.3  # likewise
_OWN = 0.2  # of a tag's standard deviation must be apart from the other causes'
_PARTS_PER_LEVEL = 10


@dataclass(frozen=True)
class Cause:
    reading: Reading
    together: list[str] = field(default_factory=list)
    also: list[str] = field(default_factory=list)

    @property
    def goal(self) -> Array:
        return spread_out(self.reading.target, self.reading.goal)


def is_clear(reading: Reading, tried: int, named: bool) -> bool:
    """Groups that differ in several ways, as cavities do, are no one cause."""
    if named:
        return reading.explained > _AT_ALL**2 / len(reading.goal)
    one_way = reading.explained >= _CLEAR > reading.besides
    return (
        one_way
        and reading.between_runs > _AMONG_RUNS
        and reading.evidence > np.log(tried / _BY_CHANCE)
    )


def distinct_causes(readings: list[Reading], targets: list[Target]) -> list[Cause]:
    """Tags that are set come before those that are measured, and then the best read. One that adds
    no direction is only mentioned, with the cause that it is nearest to."""
    causes: list[Cause] = []
    for reading in sorted(readings, key=lambda each: (not _is_set(each.target), -each.explained)):
        if not causes or _adds_a_direction(Cause(reading), causes):
            causes.append(Cause(reading))
        else:
            alike = [correlation(reading.held_out, c.reading.held_out[:, None]) for c in causes]
            causes[int(np.argmax(alike))].also.append(reading.tag)
    others = [t for t in targets if all(t is not each.reading.target for each in causes)]
    together = [_related(each, others, _TOGETHER) for each in causes]
    return [
        Cause(each.reading, own, [tag for tag in each.also if tag not in own])
        for each, own in zip(causes, together, strict=True)
    ]


def _adds_a_direction(new: Cause, causes: list[Cause]) -> bool:
    """Whether what is its own of a tag goes with what is its own of its reading."""
    goals = np.column_stack([each.goal for each in (new, *causes)])
    read = np.column_stack([each.reading.held_out for each in (new, *causes)])
    goal, reading = (
        each[:, 0] - each[:, 1:] @ np.linalg.lstsq(each[:, 1:], each[:, 0])[0]
        for each in (goals, read - read.mean(axis=0))
    )
    least = min(_CLEAR, new.reading.explained / 2) ** 0.5
    return bool(
        goal.std() > _OWN and goal @ reading > least * len(goal) * goal.std() * reading.std()
    )


def _is_set(target: Target) -> bool:
    return bool(_PARTS_PER_LEVEL * len(target.column.values) <= target.known.sum())


def describe(cause: Cause, codes: Array, targets: list[Target]) -> Steering:
    """`codes` (parts,) are the held-out ones of the tag's source, in time order."""
    target = cause.reading.target
    sigmas = zscore(codes[target.known])
    setting, groups = None, {}
    if target.is_number:
        numbers = target.column.numbers[target.known]
        slope = np.cov(sigmas, numbers, ddof=0)[0, 1] / numbers.var()
        left = sigmas - slope * (numbers - numbers.mean())
        chance = left.var() / len(left) * dependence(left, numbers[:, None])[0]
        in_time = correlation(cause.goal, np.arange(len(codes))[:, None]) > _UNRELATED
        setting = Setting(
            typical=numbers.mean(),
            per_sigma=1 / slope,
            error=np.sqrt(chance / numbers.var()) / abs(slope),
            span=(numbers.min(), numbers.max()),
            independent=_is_set(target)
            and not in_time
            and not _related(cause, targets, _UNRELATED),
        )
    else:
        own, values = target.column.codes[target.known], target.column.values
        groups = {spelling(values[n]): sigmas[own == n].mean() for n in np.unique(own)}
    return Steering(
        tag=cause.reading.tag,
        follows=correlation(sigmas, cause.reading.goal[:, None]),
        setting=setting,
        groups=groups,
        together=cause.together,
        also=cause.also,
    )


def spread_out(target: Target, values: Array) -> Array:
    """Over all the parts, with the mean for those that lack the tag."""
    whole = np.zeros((len(target.known), *values.shape[1:]))
    whole[target.known] = values
    return whole


def correlation(values: Array, predictors: Array) -> float:
    """The multiple correlation of `values` (parts,) with `predictors` (parts, any)."""
    centred = predictors - predictors.mean(axis=0)
    return float((centred @ np.linalg.lstsq(centred, values)[0]).std() / (values.std() or 1))


def dependence(residuals: Array, predictors: Array) -> Array:
    """(predictors,): how much more a slope varies by chance, where neighbours are alike."""
    series = np.column_stack([residuals, predictors - predictors.mean(axis=0)])
    alike = (series[1:] * series[:-1]).sum(axis=0) / np.square(series).sum(axis=0).clip(min=1e-300)
    product = (alike[0] * alike[1:]).clip(0, 0.98)
    return np.asarray((1 + product) / (1 - product))


def _related(cause: Cause, targets: list[Target], least: float) -> list[str]:
    return [
        each.column.name
        for each in targets
        if each is not cause.reading.target
        and correlation(cause.goal, spread_out(each, each.values)) > least
    ]
