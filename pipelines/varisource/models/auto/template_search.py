"""The steps of fitting a template, in order."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

from varisource.models.auto.checks import (
    FAINT,
    is_clustered,
)
from varisource.models.auto.encoder_fit import fit_encoder
from varisource.models.auto.separation import Separation, separate
from varisource.models.auto.template import Template, Templates, joined, project, split, terms
from varisource.models.auto.template_autoencoder import TemplateAutoencoder
from varisource.models.auto.template_fit import (
    Straightened,
    alternate,
    list_products,
    pruned,
    refit_heights,
    regress,
    standardise,
)
from varisource.models.auto.template_start import (
    FIRST_SHARE,
    best_fitting,
    pick_codes,
    starting_point,
)
from varisource.models.base import Fit, Training, Unseen, folds
from varisource.models.basis import Basis
from varisource.models.compute import to_array
from varisource.scans import Array

_SEARCH_PARTS, _SEARCH_POINTS = 1000, 400
_SHARES = (FIRST_SHARE, 0.95, 0.995)
_MOST_PASSES = 5
_STILL_GAINING = 0.97
_ROUNDS = 3
_STEPS = 8
_ENCODED_COMPONENTS = 32
_SIGNIFICANT = 4.0  # standard errors
_ANCHORS = 600
_FARTHEST_ANCHOR = 8.0  # standard deviations


def fit_template(wide: Basis, raw: Tensor, filled: Tensor, training: Training) -> Fit:
    """`raw` (parts, features) is in random order, and `filled` is the same without dropouts."""
    # Any unit and origin then fit in single precision.
    n_points, level, scale = len(training.x), float(wide.mean.mean()), float(wide.scale)
    scaled, complete = (((each - level) / scale).float() for each in (raw, filled))
    scans, lengths = scaled[:, :n_points], complete[:, n_points:]
    parts, codes, errors, sources = _find_sources(scans, complete[:, :n_points], training)

    training.progress(0.6, "Fitting all the parts")
    template = parts.template(codes)
    for done in range(_ROUNDS):
        codes, residuals = project(template, scans, codes, 2)
        template = refit_heights(template, scans, codes, 2)
        if not done:
            template = pruned(template, codes, residuals.square().nanmean(dim=1).median())
    length = regress(terms(codes, template.factors), lengths)

    training.progress(0.8, "Setting limits on held-out parts")
    # A refit keeps the full fit's displacements, and the codes of the parts that it sees.
    pieces = []
    for seen, unseen in folds(len(scans), training.rng):
        refit = refit_heights(template, scans[seen], codes[seen], rounds=1)
        found, left = project(refit, scans[unseen], codes[unseen], steps=4)
        left = torch.cat([left, lengths[unseen] - terms(found, template.factors) @ length], dim=1)
        pieces.append((unseen, _stored(found), _stored(left) * scale))
    held_out = Unseen.joined(pieces)

    basis = wide.first(min(wide.above_noise + 2, _ENCODED_COMPONENTS))
    anchors = np.resize(_stored(codes), (_ANCHORS, codes.shape[1]))
    along = np.linspace(-_FARTHEST_ANCHOR, _FARTHEST_ANCHOR, _ANCHORS)
    anchors[range(_ANCHORS), np.arange(_ANCHORS) % codes.shape[1]] = along

    def unscaled(fields: Tensor) -> Array:
        stored = _stored(fields) * scale
        stored[0] += level
        return stored

    members = [
        Template(own.n_points, unscaled(own.heights), _stored(own.moves), to_array(own.factors))
        for own in template.members
    ]
    autoencoder = TemplateAutoencoder(
        Basis.from_state(basis.state(), np.asarray),
        list(map(_stored, fit_encoder(basis.scores(filled), codes, training.rng))),
        Templates(members),
        unscaled(length),
        anchors,
        min(3 * np.median(held_out.errors), np.quantile(held_out.errors, 0.99)),
    )
    curve = [error * scale**2 for error in errors]
    return Fit(autoencoder, held_out, curve, sources.stability, sources.rivals)


def _stored(values: Tensor) -> Array:
    """Laid out as in a file, so that a saved model rounds in the same way."""
    return np.ascontiguousarray(to_array(values), dtype=np.float64)


def _find_sources(
    whole: Tensor, whole_filled: Tensor, training: Training
) -> tuple[Straightened, Tensor, list[float], Separation]:
    """On a sample and a coarser grid: the parts straightened, their sources, and the mean squared
    errors with 1, 2, ... sources."""
    scans, filled, some = whole, whole_filled, slice(_SEARCH_PARTS)
    fine, clocks = split(whole_filled, training.widths), training.channels or [training.x]
    coarse = [
        adaptive_avg_pool1d(z, _SEARCH_POINTS) if z.shape[1] > _SEARCH_POINTS else z for z in fine
    ]
    if max(training.widths) > _SEARCH_POINTS:
        scans = filled = joined(coarse)
        training = replace(training, channels=[x[:_SEARCH_POINTS] for x in clocks])

    def refit(kept: Tensor, codes: Tensor, rows: slice) -> tuple[Templates, Tensor, Tensor]:
        template, codes = alternate(parts[kept].template(codes), scans[kept], codes, _ROUNDS)
        nearest = codes[torch.cdist(filled[rows], filled[kept]).argmin(dim=1)]
        return template, *project(template, scans[rows], nearest, _STEPS)

    parts, misfits = starting_point([z[some] for z in coarse], clocks, training.rng)
    for done in range(_MOST_PASSES):
        training.progress(0.05 + 0.07 * done, "Moving a template")
        kept, before = best_fitting(misfits, _SHARES[min(done, 1)]), misfits.mean()
        suspect = FAINT if done else 1.0  # at first, the registration's errors are large
        codes, errors = pick_codes(parts[kept], training.n_sources, training.rng, suspect)
        template, codes, residuals = refit(kept, codes, some)
        parts = Straightened.by_template(template, codes, residuals)
        misfits = residuals.square().nanmean(dim=1)
        if done and misfits.mean() > _STILL_GAINING * before:
            break

    training.progress(0.4, "Separating the sources")
    first = separate(codes, residuals, template.with_tangents, training)
    kept = best_fitting(misfits, _SHARES[-1])
    template, codes, residuals = refit(kept, standardise(codes @ first.readers)[kept], slice(None))
    if scans is whole:
        parts = Straightened.by_template(template, codes, residuals)
    else:
        pairs = zip(template.members, fine, strict=True)
        moves = [(z.shape[1] - 1) / (own.n_points - 1) * codes @ own.moves for own, z in pairs]
        parts = Straightened.of(fine, moves)
    codes = codes if is_clustered(codes) else _unbent(codes, template)
    last = separate(codes, residuals, template.with_tangents, training, nearly=True)
    return parts, standardise(codes @ last.readers), errors, last


def _unbent(codes: Tensor, template: Templates) -> Tensor:
    """Take from each code what a product of those with larger effects clearly predicts of it.
    Such a bend would pass for a skewed or a heavy-tailed cause."""
    order = template.with_tangents(0 * codes[:1])[1][0].norm(dim=1).argsort(descending=True)
    codes = codes[:, order]
    for source in range(1, codes.shape[1]):
        larger = codes[:, :source]
        bends = torch.linalg.qr(terms(larger, list_products(larger))).Q[:, 1 + source :]
        loadings = bends.T @ codes[:, source]
        codes[:, source] -= bends @ loadings.where(loadings.abs() > _SIGNIFICANT, 0)
    return codes[:, order.argsort()]
