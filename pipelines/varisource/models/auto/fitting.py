"""The steps of the default method, in order."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.autoencoder import ProjectingAutoencoder
from varisource.models.auto.candidate import Candidate, alternate
from varisource.models.auto.encoder import fit_encoder
from varisource.models.auto.outline import Outline
from varisource.models.auto.search import search
from varisource.models.auto.smoothing import smooth, spread_out
from varisource.models.auto.surface import misfit
from varisource.models.auto.untangling import stability, untangle
from varisource.models.base import Fit, Training, folds, mean_square
from varisource.models.basis import MAX_COMPONENTS, Basis, View, fit_basis
from varisource.models.compute import one_thread, to_array, to_tensor
from varisource.progress import portion
from varisource.scans import Array

_UNIT_COUNTS = (40, 80, 160, 320, 640)
_ANCHORS = 600
_FEWEST_COMPONENTS = 12


def fit_auto(vectors: Array, training: Training) -> Fit:
    """`vectors` are in random order, so that any leading share of them is a fair sample."""
    rng, progress = training.rng, training.progress
    progress(0, "Finding the patterns above the noise")
    raw = to_tensor(vectors, training.device)
    wide, filled = fit_basis(raw, rng, MAX_COMPONENTS)
    narrow = wide.first(max(wide.above_noise + 2, _FEWEST_COMPONENTS, training.n_sources or 0))
    scores = wide.scores(filled)

    with one_thread():
        outline = Outline(narrow, training.x)
        searching = replace(training, progress=portion(progress, 0.02, 0.4))
        found = search(narrow, scores[:, : len(narrow.components)].contiguous(), outline, searching)
        untangled = untangle(found, outline, portion(progress, 0.4, 0.7))
        noise = found.trial.noise

        progress(0.7, "Testing how stable the sources are")
        n_sources = untangled.candidate.codes.shape[1]
        per_direction = found.errors[n_sources - 1] / (vectors.shape[1] - n_sources)
        firmness, rivals = stability(untangled, found, outline, per_direction, rng)

        progress(0.85, "Fitting all the parts")
        codes = _place(untangled.candidate, narrow, raw, noise)
        reach = untangled.candidate.surface.reach
        units = _enough_units(codes, scores, reach)
        for _ in range(3 if filled is not raw else 0):
            # The surface fills dropouts far better than the straight components did.
            draft = alternate(codes, scores, noise, 0, units, reach)
            codes = _place(draft, wide, raw, noise)
            filled = raw.where(~raw.isnan(), wide.expand(draft.surface(codes)))
            wide = fit_basis(filled, rng, MAX_COMPONENTS)[0]
            scores = wide.scores(filled)
        basis, final = _finish(wide, scores, codes, noise, units, reach)
        autoencoder = _assemble(basis, final, View(basis.scores(filled)), noise, rng)

    progress(0.92, "Setting limits on held-out parts")
    unseen_codes, unseen_errors = [], []
    for seen, unseen in folds(len(vectors), rng):
        wide = fit_basis(filled[seen], rng, MAX_COMPONENTS)[0]
        scores = wide.scores(filled[seen])
        with one_thread():
            basis, refit = _finish(wide, scores, final.codes[seen], noise, units, reach, rounds=0)
            codes = _place(refit, basis, raw[unseen], noise)
        unseen_codes.append(to_array(codes))
        unseen_errors.append(
            mean_square(to_array(raw[unseen] - basis.expand(refit.surface(codes))))
        )

    variance = float(wide.scale**2) / vectors.shape[1]
    return Fit(
        ProjectingAutoencoder.from_state(autoencoder.state()),  # scoring runs on the CPU
        np.vstack(unseen_codes),
        np.concatenate(unseen_errors),
        [error * variance for error in found.errors],
        firmness,
        rivals,
    )


def _place(candidate: Candidate, basis: Basis, vectors: Tensor, noise: float) -> Tensor:
    codes = vectors.new_empty(len(vectors), candidate.codes.shape[1])
    for rows, view in basis.views(vectors):
        codes[rows] = candidate.place(view, noise)[0]
    return codes


def _enough_units(codes: Tensor, scores: Tensor, reach: Tensor) -> int:
    """The fewest units that fit as well as any number, since scoring pays for each."""
    errors = np.array([smooth(codes, scores, reach, count).error for count in _UNIT_COUNTS])
    slack = 0.1 * errors.min() / scores.shape[1]
    return _UNIT_COUNTS[int(np.argmax(errors <= errors.min() + slack))]


def _finish(
    wide: Basis,
    scores: Tensor,
    codes: Tensor,
    noise: float,
    units: int,
    reach: Tensor,
    rounds: int = 3,
) -> tuple[Basis, Candidate]:
    """Fit in the wide basis, then keep just the directions that the surface really uses.

    Knowing the codes reveals patterns too faint to stand above the noise by themselves.
    """
    draft = alternate(codes, scores, noise, rounds, units, reach)
    points = draft.surface(draft.codes)
    squares, directions = torch.linalg.eigh(points.T @ points / len(points))
    faint = 0.5 * wide.noise * codes.shape[1] / len(points) + 0.005 * wide.noise
    count = max(int((squares > faint).sum()), codes.shape[1] + 1)
    turn = directions.flip(1)[:, :count]
    scores = scores @ turn
    basis = replace(wide, components=turn.T @ wide.components, variances=scores.var(dim=0))
    return basis, alternate(draft.codes, scores, noise, min(rounds, 1), units, reach)


def _assemble(
    basis: Basis, final: Candidate, view: View, noise: float, rng: np.random.Generator
) -> ProjectingAutoencoder:
    misfits = misfit(view, final.surface(final.codes))
    return ProjectingAutoencoder(
        basis,
        fit_encoder(view.scores, final.codes, rng),
        final.surface,
        spread_out(final.codes, _ANCHORS),
        noise,
        doubtful_misfit=float(torch.minimum(2 * misfits.median(), misfits.quantile(0.99))),
    )
