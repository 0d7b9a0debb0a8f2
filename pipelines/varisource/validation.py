"""Checking a model from elsewhere before it is relied on.

A checksum finds damage, but not a file that was sealed with wrong contents.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import ValidationError

from varisource.errors import ModelFileError
from varisource.model import VariationModel
from varisource.models.base import MAX_SOURCES
from varisource.models.basis import MAX_COMPONENTS
from varisource.numerics.packing import flattened
from varisource.prepare.channels.recipe import ChannelRecipe
from varisource.prepare.profiles.recipe import ProfileRecipe
from varisource.prepare.profiles.setup import MAX_POINTS
from varisource.prepare.recipe import Prepared, RecipeKind
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array, Scan
from varisource.scoring import severity
from varisource.scoring.assessment import stacked
from varisource.scoring.channels import ChannelLocalResidual
from varisource.scoring.local_of_format_2 import Format2LocalResidual
from varisource.scoring.local_on_profiles import ProfileLocalResidual
from varisource.scoring.local_on_surfaces import SurfaceLocalResidual
from varisource.scoring.patches import Patches
from varisource.sources.steering_words import with_setting
from varisource_schemas.base import explain
from varisource_schemas.channels import Channel
from varisource_schemas.scans import ScanMessage
from varisource_schemas.steering import Steering
from varisource_schemas.streams import StreamSettings
from varisource_schemas.views import Cloud

_LARGEST_NUMBER = 1e100  # products of these stay finite
_LEAST_SPREAD = 1e-12  # of a stretch, whose strength is worked out in float32
_LONGEST_TEXT = 200
_LONGEST_LIST = 64
_LONGEST_AXIS = 3 * MAX_POINTS  # a reindexed profile has 2.5 values per point
_MOST_NEIGHBOURS = 200
_MOST_SAMPLES = 250_000  # of a surface


def validate(model: VariationModel) -> None:
    """Raise `ModelFileError` unless the model agrees with itself, and scores its own shapes."""
    try:
        # Each check relies on those before it.
        parts = _sources, _limits, _scale, _recipe, _standardisation
        for check in (_settings, _numbers, *parts, _sizes, _trial):
            with np.errstate(all="ignore"):
                fault = check(model)
            if fault:
                break
    except Exception as error:  # arrays that don't fit together can raise anything
        raise ModelFileError("an unsound model: its parts don't fit together.") from error
    if fault:
        raise ModelFileError(f"an unsound model: {fault}.")


def _settings(model: VariationModel) -> str | None:
    try:
        names = "unit", "x_unit", "n_sources", "causes", "movements"
        StreamSettings(**{name: getattr(model, name) for name in names})
    except ValidationError as error:
        return explain(error.errors()).removesuffix(".")
    if model.n_sources not in (None, model.n_sources_):
        return "it has another number of sources than it was fitted for"
    seed = model.random_state
    return None if seed is None or type(seed) is int else "its seed is no whole number"


def _numbers(model: VariationModel) -> str | None:
    described = [part.model_dump() for part in (model.limits_, model.summary_, *model.sources_)]
    arrays = [
        np.array([*_floats(described)]),
        model.point_weights_,
        model.directions_,
        *asdict(model.scale_).values(),
        *model.autoencoder_.state().values(),
        *flattened(model.standardisation_.state()).values(),
        *flattened(model.limits_.groups).values(),
    ]
    return _not_real(arrays)


def _not_real(arrays: list[Array]) -> str | None:
    if any(np.asarray(array).dtype.kind not in "bif" for array in arrays):
        return "it holds arrays of another type than real numbers"
    if not all((np.abs(np.asarray(array, float)) < _LARGEST_NUMBER).all() for array in arrays):
        return "it holds numbers that are not finite, or out of all range"
    return None


def _sources(model: VariationModel) -> str | None:
    numbers = model.source_numbers_
    if not 1 <= len(numbers) <= MAX_SOURCES:
        return f"it must have 1 to {MAX_SOURCES} sources"
    if any(low >= high for low, high in pairwise([0, *numbers])):
        return "the numbers of its sources must ascend from 1 or more"
    for source in model.sources_:
        if source.sigma <= 0 or source.span[0] >= source.span[1]:
            return "a source has no spread"
        if source.confused_with not in (None, *numbers):
            return "a source is confused with one that it doesn't have"
        if not source.name.isprintable() or not 0 < len(source.name) <= _LONGEST_TEXT:
            return f"a source's name must be 1 to {_LONGEST_TEXT} printable characters"
        if not 0 < len(source.readouts) <= _LONGEST_LIST:
            return f"a source must have 1 to {_LONGEST_LIST} read-outs"
        if source.steering and not _is_sound(source.steering):
            return "the tag that a source follows is out of range"
    summary = model.summary_
    longest = max(len(summary.error_curve), len(summary.pca_curve))
    if longest > _LONGEST_LIST or not 0 < summary.baseline_parts < 2**31:
        return "its summary is not that of a fit"
    if review := summary.review:
        named = {span.source for span in review.spans} | {part.source for part in review.wild}
        if not named <= {None, *numbers}:
            return "its baseline review is of other sources"
    return None


def _is_sound(steering: Steering) -> bool:
    if abs(steering.follows) > 1 + 1e-9 or not steering.tag:
        return False
    setting = steering.setting
    return not setting or (
        setting.per_sigma != 0 and setting.error >= 0 and setting.span[0] <= setting.span[1]
    )


def _limits(model: VariationModel) -> str | None:
    limits, count = model.limits_, model.n_sources_
    covariance = np.array(limits.covariance)
    if (len(limits.sources), len(limits.centre), *covariance.shape) != (count,) * 4:
        return "its limits are for another number of sources"
    ranges = [*limits.sources, *limits.straight, limits.length or (0, 0)]
    if min(limits.t2, limits.residual, limits.missing, limits.gap) < 1 / _LARGEST_NUMBER:
        return "a limit is zero or negative"
    if limits.missing >= 1 or any(low > high for low, high in ranges):
        return "a limit is out of range"
    sigmas = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(sigmas, sigmas)  # the sources' units may lie far apart
    symmetric = np.allclose(correlation, correlation.T, atol=1e-9)
    if (
        not symmetric
        or np.linalg.eigvalsh(correlation)[0] * sigmas.min() ** 2 < 1 / _LARGEST_NUMBER
    ):
        return "the covariance of its sources is not positive definite"
    if any(
        each is not None and each < 1 / _LARGEST_NUMBER for each in (limits.local, limits.strays)
    ):
        return "a limit is zero or negative"
    if not all(map(severity.is_sound, limits.severities.values())):
        return "a scale of severity doesn't ascend from 0 to 1"
    if not all(each.is_sound(count) for each in limits.accepted):
        return "what it accepts as normal is for other sources"
    return limits.reference.fault(count)


def _standardisation(model: VariationModel) -> str | None:
    noise, inflation = (
        model.scoring_.standardisation.noise,
        model.scoring_.standardisation.inflation,
    )
    points = model.point_weights_.shape
    if (
        noise.variances.shape != points
        or noise.weights.shape not in ((), points)
        or noise.usual.ndim
    ):
        return "its noise is for other points"
    if inflation.weights.shape != (2, 2 * model.n_sources_ + 1) or inflation.weights.min() < 0:
        return "its variance inflation is for other sources"
    if not np.isfinite(inflation(inflation.span)).all():
        return "its variance inflation is out of range"
    scales = noise.variances, noise.usual, noise.weights, inflation.spread
    return None if all(scale.min() > 0 for scale in scales) else "a spread is zero or negative"


def _scale(model: VariationModel) -> str | None:
    scale = model.scale_
    each_once = sorted(scale.order.tolist()) == list(range(model.n_sources_))
    if not each_once or not all(map(_ascends, scale.knots)):
        return "its arc-length scale is for other sources"
    if not all(_ascends(arcs) or _ascends(-arcs) for arcs in scale.arcs):
        return "a source's coordinate turns back on itself"
    return None


def _recipe(model: VariationModel) -> str | None:
    recipe = model.recipe_
    if fault := _KINDS[recipe.kind][0](model, recipe, model.scoring_.standardisation.places):
        return fault
    named = {source.channel for source in model.sources_}
    named |= {each.channel for source in model.sources_ for each in source.readouts}
    if not named <= set(recipe.channels or [""]):
        return "a source is measured on a channel that it doesn't have"
    return None


def _profile(
    model: VariationModel, recipe: ProfileRecipe, local: ProfileLocalResidual
) -> str | None:
    arrays = recipe.state()[1]
    arrays["reference"] = recipe.reference[~np.isnan(recipe.reference)]  # NaN is no reading
    if fault := _not_real([np.array([recipe.max_gap, recipe.length_weight]), *arrays.values()]):
        return fault
    if max(recipe.grid.size, recipe.sample_x.size) > MAX_POINTS:
        return f"it is for scans of more than {MAX_POINTS:,} points"
    if not (_ascends(recipe.grid) and _ascends(recipe.sample_x)):
        return "its positions don't ascend"
    if recipe.used.dtype != bool or recipe.max_gap <= 0 or recipe.length_weight < 0:
        return "its recipe is out of range"
    if recipe.spikes and not recipe.spikes.fits(len(recipe.grid)):
        return "its usual spikes are for other points"
    if local.spreads.shape != (local.count_stretches(len(recipe.x)),):
        return "its search for dents is for other points"
    if local.spreads.min() < _LEAST_SPREAD:
        return "its search for dents is out of range"
    return None if local.unit.min() > 0 else "a spread is zero or negative"


def _channels(
    model: VariationModel, recipe: ChannelRecipe, local: ChannelLocalResidual
) -> str | None:
    count = len(recipe.channels)
    labels = {
        name: {"z": [0], "unit": units.z, "x_unit": units.x}
        for name, units in recipe.stated.items()
    }
    try:  # its names and units must be such as a line could send
        ScanMessage.model_validate({"part_id": "a", "measured_at": None, "channels": labels})
    except ValidationError as error:
        return explain(error.errors()).removesuffix(".")
    if fault := _not_real([recipe.levels, recipe.noises]):
        return fault
    if {recipe.levels.shape, recipe.noises.shape, local.ends.shape} != {(count,)}:
        return "its scales are for another number of channels"
    if recipe.noises.min() < 1 / _LARGEST_NUMBER:
        return "a channel's noise is zero or negative"
    for (name, own), member in zip(recipe.channels.items(), local.members, strict=True):
        if own.options.reindex or own.height_range.size:
            return f"its channel {name} is reindexed"
        if fault := _profile(model, own, member):
            return f"in channel {name}, {fault}"
    return None


def _surface(
    model: VariationModel, recipe: SurfaceRecipe, spots: SurfaceLocalResidual | Format2LocalResidual
) -> str | None:
    """The recipe's own arrays were checked as they were loaded."""
    count = len(recipe.samples)
    if count > _MOST_SAMPLES:
        return f"it compares surfaces at more than {_MOST_SAMPLES:,} points"
    if model.unit not in ("", recipe.unit) or len(recipe.unit) > _LONGEST_TEXT:
        return "its recipe is in another unit than it states"
    if isinstance(spots, Format2LocalResidual):
        neighbours, scales = spots.neighbours, [spots.spreads]
        fits = {len(neighbours), spots.spreads.shape[1]} == {count}
        fits &= (
            neighbours.shape[1] <= _MOST_NEIGHBOURS
            and 0 <= neighbours.min() <= neighbours.max() < count
        )
    else:
        signed = "coverage_by_view", "typical"
        scales = [each for name, each in vars(spots).items() if name not in signed]
        fits = spots.fits(Patches.of(recipe)) and spots.heights.shape == spots.spreads.shape
        fits &= spots.typical.shape == (count,)
    if not fits:
        return "its search for dents is for other samples"
    if min(each.min() for each in scales) <= 0 or not (model.limits_.local or 0) > 0:
        return "a limit is zero or negative"
    return None if model.point_weights_.shape == (count,) else "its weights are for other samples"


def _sizes(model: VariationModel) -> str | None:
    """Scoring takes memory in proportion to these, or to their squares."""
    for name, array in model.autoencoder_.state().items():
        too_large = (
            max(np.shape(array), default=0) > _LONGEST_AXIS
            or (name.endswith("basis.components") and len(array) > MAX_COMPONENTS)
            or (name == "condensing.components" and array.shape[1] > MAX_COMPONENTS)
            or (name == "neighbours" and array > _MOST_NEIGHBOURS)
        )
        if too_large:
            return f"its array {name} is too large to score with"
    return None


def _trial(model: VariationModel) -> str | None:
    """Take every path that scoring, describing and storing take."""
    sigmas = np.diag([source.sigma for source in model.sources_])
    vectors = model.decode(np.vstack([0 * sigmas[0], sigmas, -sigmas]))
    figures = _KINDS[model.recipe_.kind][1](model, model.recipe_, vectors)
    for source in model.sources_:
        model.describe_sigma(source.number)
        model.describe_steering(source.number)
        with_setting(model.describe_move(source.number, source.sigma), source, source.sigma)
    model.to_bytes()
    return None if np.isfinite(figures).all() else "it can't score the shapes of its own sources"


def _score_curves(
    model: VariationModel, recipe: ProfileRecipe | ChannelRecipe, vectors: Array
) -> Array:
    shapes = recipe.curves(vectors)
    gappy = shapes[0].copy()
    gappy[len(gappy) // 2] = np.nan
    assessed = model.assessment([_as_scan(recipe, shape) for shape in (*shapes, gappy)])
    return stacked(assessed, ["t2", "residual", "severity"])[:-1]


def _score_surfaces(model: VariationModel, recipe: SurfaceRecipe, vectors: Array) -> Array:
    """A shape lacks the table and the sensor's frame, so it need not register as a scan would."""
    assessed = model.assessment([Scan(views=(Cloud(recipe.shapes(vectors)[0]),))])
    gappy = vectors.copy()
    gappy[0, gappy.shape[1] // 2] = np.nan
    above = np.tile(recipe.samples.max(axis=0) + recipe.step, (len(gappy), 1))
    prepared = Prepared(gappy, np.zeros(len(gappy)), viewpoints=above, coverage=np.isfinite(gappy))
    scores = model.scoring_.score_prepared(prepared)
    figures = assessed.severity, scores.coordinates.ravel(), scores.standardised
    return np.concatenate([*figures, scores.local])


# The check of a recipe with its local residual, and the trial of some of its vectors.
_KINDS: dict[RecipeKind, tuple[Callable[..., str | None], Callable[..., Array]]] = {
    "profile": (_profile, _score_curves),
    "channels": (_channels, _score_curves),
    "surface": (_surface, _score_surfaces),
}


def _as_scan(recipe: ProfileRecipe | ChannelRecipe, shape: Array) -> Scan:
    if isinstance(recipe, ChannelRecipe):
        curves = {n: _as_scan(recipe.channels[n], z) for n, z in recipe.split(shape).items()}
        return Scan(channels={name: Channel(own.z, own.x) for name, own in curves.items()})
    if recipe.has_positions:
        x, z = recipe.grid, shape
    else:
        x = recipe.sample_x
        z = np.interp(x, recipe.grid, shape, left=np.nan, right=np.nan)
    end = np.flatnonzero(~np.isnan(z)).max(initial=0) + 1
    return Scan(z[:end], x[:end])


def _ascends(values: Array) -> bool:
    return values.ndim == 1 and len(values) > 1 and bool((np.diff(values) > 0).all())


def _floats(value: Any) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    elif isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _floats(member)
