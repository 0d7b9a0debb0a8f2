"""Measuring, signing and naming the sources of a fit."""

import numpy as np

from varisource.calibration.baseline import Baseline
from varisource.models.base import Autoencoder, Fit
from varisource.numerics.batching import Vectors, point_variances
from varisource.prepare.kinds import AnyRecipe
from varisource.prepare.surfaces.recipe import SurfaceRecipe
from varisource.scans import Array
from varisource.sources import readouts, surface_readouts
from varisource.sources.arc_length import ArcLengthScale
from varisource.sources.effects import distinctness, effect_sizes
from varisource.sources.pca_curve import pca_errors
from varisource.sources.summary import SETTLED_PARTS, STABLE_ENOUGH, Source, Summary, write_notes
from varisource_schemas.reviews import BaselineReview

_PATH_STEPS = 16


def measure_move(
    autoencoder: Autoencoder,
    gauge: ArcLengthScale,
    recipe: AnyRecipe,
    index: int,
    start: float,
    end: float,
) -> list[readouts.Readout]:
    """What going from `start` to `end` on one source does to the typical part."""
    coordinates = np.zeros((_PATH_STEPS + 1, len(gauge.order)))
    coordinates[:, index] = np.linspace(start, end, _PATH_STEPS + 1)
    path = autoencoder.decode(gauge.codes(coordinates))
    if isinstance(recipe, SurfaceRecipe):
        return surface_readouts.measure(recipe, path)
    return readouts.measure(recipe.x, recipe.heights_at_x(path), recipe.lengths(path))


def describe_sources(
    fit: Fit, recipe: AnyRecipe, vectors: Vectors, codes: Array, units: readouts.Units
) -> tuple[ArcLengthScale, list[Source]]:
    """Each source is signed so that its leading read-out grows: right, higher, wider, longer."""
    gauge = ArcLengthScale.fit(fit.autoencoder, codes)
    sigmas = gauge.coordinates(codes).std(axis=0, ddof=1)
    moves = [
        measure_move(fit.autoencoder, gauge, recipe, index, -sigma / 2, sigma / 2)
        for index, sigma in enumerate(sigmas)
    ]
    signs = np.array([-1.0 if move[0].amount < 0 else 1.0 for move in moves])
    gauge = gauge.turned(signs)
    coordinates = gauge.coordinates(codes)
    effects = effect_sizes(fit.autoencoder, codes)[gauge.order]
    shares = effects / effects.sum() * (1 - _share(_unexplained(fit), vectors))
    distinct = distinctness(fit.autoencoder, codes)
    numbers = np.argsort(gauge.order) + 1

    sources = []
    for index, code in enumerate(gauge.order):
        sign = float(signs[index])
        move = [each.model_copy(update={"amount": sign * each.amount}) for each in moves[index]]
        stability = None if fit.stability is None else float(fit.stability[code])
        rival = code if fit.rivals is None else fit.rivals[code]
        confused = stability is not None and stability < STABLE_ENOUGH and rival != code
        sources.append(
            Source(
                number=index + 1,
                name=readouts.name(move, units),
                share=shares[index],
                sigma=sigmas[index],
                span=(coordinates[:, index].min(), coordinates[:, index].max()),
                readouts=move,
                distinctness=distinct[code],
                stability=stability,
                confused_with=int(numbers[rival]) if confused else None,
            )
        )
    return gauge, sources


def summarise(
    fit: Fit, baseline: Baseline, sources: list[Source], review: BaselineReview
) -> Summary:
    n_parts = len(baseline.vectors)
    straight = pca_errors(fit, baseline.vectors, len(sources))
    errors = np.array([_unexplained(fit), *straight, *fit.error_curve])
    unexplained, *curves = _share(errors, baseline.vectors).tolist()
    uncertain = any(source.uncertain for source in sources)
    return Summary(
        baseline_parts=n_parts,
        left_out=baseline.left_out,
        unexplained=unexplained,
        error_curve=curves[len(straight) :],
        pca_curve=curves[: len(straight)],
        notes=write_notes(sources, n_parts, baseline.left_out, review),
        provisional=n_parts < SETTLED_PARTS or uncertain or not review.stable,
        review=review,
    )


def _unexplained(fit: Fit) -> Array:
    return np.asarray(np.mean(fit.unseen.errors / fit.autoencoder.leeway(fit.unseen.codes) ** 2))


def _share(mean_square: Array, vectors: Vectors) -> Array:
    """As a share of the variance among the parts."""
    return np.asarray(np.minimum(mean_square / point_variances(vectors).mean(), 1))
