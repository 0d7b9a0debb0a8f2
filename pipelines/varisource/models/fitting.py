"""A method's fit, steered by what the engineer knows, and condensed if the scans are wide."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from varisource.errors import FitError
from varisource.models.base import Fit, Method, Training
from varisource.models.methods import METHODS
from varisource.models.steering.fitting import Knowledge, fit_steered
from varisource.models.steering.pins import effect_of
from varisource.models.wide import fit_wide
from varisource.numerics.batching import Rows
from varisource.prepare.recipe import Recipe
from varisource_schemas.steering import PlainMovement


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise FitError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def fitting_by(
    method: Method, recipe: Recipe, causes: Sequence[str] | None, movements: Sequence[PlainMovement]
) -> Callable[[Rows, Training], Fit]:
    """Unless they are told to, the published methods don't look at tags."""
    if isinstance(causes, str):
        raise FitError(f"Give the tags that steer sources as a list, such as [{causes!r}].")
    is_default = method is METHODS["auto"]
    pins = {each: effect_of(each, recipe) for each in map(PlainMovement.model_validate, movements)}
    knowledge = Knowledge([] if causes is None and not is_default else causes, pins)
    steered = replace(method, fit=partial(fit_steered, method, knowledge))
    if recipe.is_wide:
        return partial(fit_wide, steered, is_default=is_default)
    return lambda vectors, training: steered.fit(vectors[:], training)
