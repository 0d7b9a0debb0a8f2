"""The default method: a template that moves, or a free-form surface where that fits better."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

from varisource.errors import FitError
from varisource.models.auto.autoencoder import ProjectingAutoencoder
from varisource.models.auto.clusters import find_groups
from varisource.models.auto.free_form import fit_free_form
from varisource.models.auto.outline import FEWEST_PROFILE_POINTS
from varisource.models.auto.template import project
from varisource.models.auto.template_autoencoder import TemplateAutoencoder, in_template_units
from varisource.models.auto.template_fit import refit_heights
from varisource.models.auto.template_search import NOISE_RANK, find_sources
from varisource.models.base import Autoencoder, Fit, State, Training, Unseen, folds
from varisource.models.basis import MAX_COMPONENTS, Basis, fit_basis
from varisource.models.compute import one_thread, to_array, to_tensor
from varisource.models.options import Options
from varisource.progress import portion
from varisource.scans import Array

_TEMPLATE_PARTS = 4000
_TEMPLATE_SHARE = 0.2  # of the work, if both decoders are fitted
_ENCODED_COMPONENTS = 24
_LONE_PATTERN = 2.5  # the variance of the residuals' first pattern over their third
_PREDICTED = 0.25  # the share of a code's variance
_SOURCE_COST = 4.0  # in patterns of the noise


def fit_auto(vectors: Array, training: Training) -> Fit:
    """`vectors` are in random order, so that any leading share of them is a fair sample."""
    Options.read(training.options)
    training.progress(0, "Finding the patterns above the noise")
    raw = to_tensor(vectors, training.device)
    wide, filled = fit_basis(raw, training.rng, MAX_COMPONENTS)
    wide.require_directions(training.n_sources or 1)

    fits = []
    if vectors.shape[1] == len(training.x) >= FEWEST_PROFILE_POINTS:
        progress = portion(training.progress, 0, _TEMPLATE_SHARE)
        moving = replace(training, rng=training.rng.spawn(1)[0], progress=progress)
        some = slice(_TEMPLATE_PARTS)
        # Parts that no template describes can leave it with codes that only repeat one another.
        with one_thread(), suppress(torch.linalg.LinAlgError):  # type: ignore[attr-defined]
            fit = _fit_template(wide, raw[some], filled[some], moving)
            fits = [fit] if fit and _is_like_parts(fit, vectors) else []
        if fits and _leaves_only_noise(fits[0].unseen) and _are_distinct(fits[0].unseen.codes):
            return fits[0]
        training = replace(training, progress=portion(training.progress, _TEMPLATE_SHARE, 1))
    if _is_like_parts(fit := fit_free_form(wide, raw, filled, training), vectors):
        fits.append(fit)
    if not fits:
        raise FitError(
            "No smooth model describes these parts: its sources would show shapes unlike any of "
            "them. Ask for fewer sources, or use the method pca."
        )
    return _choose(fits)


def load_auto(state: State) -> Autoencoder:
    kind = TemplateAutoencoder if "template.moves" in state else ProjectingAutoencoder
    return kind.from_state(state)


def _fit_template(wide: Basis, raw: Tensor, filled: Tensor, training: Training) -> Fit | None:
    scans, complete = (in_template_units(wide, each).float() for each in (raw, filled))
    basis = wide.first(min(wide.above_noise + 2, _ENCODED_COMPONENTS))
    clustered = find_groups(to_array(basis.scores(filled))) is not None
    if (found := find_sources(scans, complete, clustered, training)) is None:
        return None

    training.progress(0.8, "Setting limits on held-out parts")
    pieces = []
    for seen, unseen in folds(len(scans), training.rng):
        refit = refit_heights(found.template, scans[seen], found.codes[seen], rounds=2)
        codes, residuals = project(refit, scans[unseen], found.codes[unseen], steps=4)
        pieces.append((unseen, to_array(codes.double()), to_array(residuals.double() * wide.scale)))
    held_out = Unseen.joined(pieces)
    misfits = to_tensor(held_out.errors) / float(wide.scale) ** 2
    return Fit(
        TemplateAutoencoder.fit(basis, found.template, filled, found.codes, misfits, training.rng),
        held_out,
        [error * float(wide.scale) ** 2 for error in found.errors],
        to_array(found.stability),
        to_array(found.rivals),
    )


def _is_like_parts(fit: Fit, vectors: Array) -> bool:
    """Whether no slider leaves the range of the readings by as much again."""
    codes = fit.unseen.codes
    middle, ends = np.median(codes, axis=0), np.quantile(codes, [0.005, 0.995], axis=0)
    steps = np.linspace(ends[0] - middle, ends[1] - middle, 33)[:, :, None] * np.eye(len(middle))
    shapes = fit.autoencoder.decode(middle + steps.reshape(-1, len(middle)))
    low, high = np.nanmin(vectors), np.nanmax(vectors)
    return bool(shapes.min() > 2 * low - high and shapes.max() < 2 * high - low)


def _leaves_only_noise(unseen: Unseen) -> bool:
    """What parts with like codes share of their residuals is the decoder's error. That must be
    no more than the noise in the codes makes, and no one pattern may stand out."""
    residuals, codes = np.nan_to_num(unseen.residuals[:]), unseen.codes
    shared = (residuals * residuals[_neighbours(codes)]).sum(axis=1) / np.mean(residuals**2)
    chance = 2 * shared.std() / np.sqrt(len(shared))
    patterns = _patterns(residuals / residuals.std(axis=0).clip(min=1e-300))
    return bool(
        shared.mean() < codes.shape[1] + chance and patterns[0] < _LONE_PATTERN * patterns[2]
    )


def _are_distinct(codes: Array) -> bool:
    """Whether no code follows from the others, as one does that makes up for a wrong movement."""
    return codes.shape[1] == 1 or all(
        np.corrcoef(own, own[_neighbours(np.delete(codes, index, axis=1))])[0, 1] < _PREDICTED
        for index, own in enumerate(codes.T)
    )


def _neighbours(codes: Array) -> Array:
    return np.asarray(NearestNeighbors(n_neighbors=1).fit(codes).kneighbors()[1][:, 0])


def _choose(fits: list[Fit]) -> Fit:
    """The least held-out error, where each source must pay for itself."""
    if len(fits) == 1:
        return fits[0]
    residuals = [np.nan_to_num(fit.unseen.residuals[:]) for fit in fits]
    noise = min(_patterns(each)[NOISE_RANK] for each in residuals)
    costs = [
        np.mean(np.sum(each**2, axis=1)) + _SOURCE_COST * noise * fit.unseen.codes.shape[1]
        for fit, each in zip(fits, residuals, strict=True)
    ]
    return fits[int(np.argmin(costs))]


def _patterns(residuals: Array) -> Array:
    """The variances of their principal components, largest first."""
    basis = fit_basis(to_tensor(residuals), np.random.default_rng(0), NOISE_RANK + 1)[0]
    return to_array(basis.variances * basis.scale**2)
