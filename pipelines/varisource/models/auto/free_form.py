"""The steps of fitting a free-form surface, in order."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.autoencoder import ProjectingAutoencoder
from varisource.models.auto.candidate import Candidate, alternate
from varisource.models.auto.clusters import without_noise
from varisource.models.auto.encoder import fit_encoder
from varisource.models.auto.finishing import Finish
from varisource.models.auto.search import sample_of, search
from varisource.models.auto.smoothing import spread_out
from varisource.models.auto.stability import stability
from varisource.models.auto.surface import project
from varisource.models.auto.untangling import untangle
from varisource.models.base import Fit, Training, Unseen, folds
from varisource.models.basis import MAX_COMPONENTS, Basis, View, fit_basis
from varisource.models.compute import one_thread, to_array
from varisource.progress import portion

_ANCHORS = 600
_REFILLS = 3


def fit_free_form(wide: Basis, raw: Tensor, filled: Tensor, training: Training) -> Fit:
    """`raw` (parts, features) is in random order, and `filled` is the same without dropouts."""
    rng, progress = training.rng, training.progress
    with one_thread():
        searching = replace(training, progress=portion(progress, 0.02, 0.4))
        found = search(wide, raw, filled, searching)
        scores, groups = found.basis.scores(filled), found.groups
        untangled = untangle(found, portion(progress, 0.4, 0.7))
        noise, reach = found.trial.seen.noise, untangled.candidate.surface.reach

        progress(0.7, "Testing how stable the sources are")
        per_direction = found.errors[len(reach) - 1] / (raw.shape[1] - len(reach))
        firmness, rivals = stability(untangled, found.trial, found.outline, per_direction, rng)

        progress(0.8, "Fitting all the parts")
        codes = untangled.candidate.place(View(without_noise(scores, groups)), noise)[0]
        sample = sample_of(wide, wide.scores(filled), groups, training)
        for _ in range(0 if filled is raw else _REFILLS):
            # The surface fills dropouts far better than the straight components did.
            draft = alternate(codes, sample, 1, reach=reach)
            rebuilt = wide.expand(draft.surface(_place(draft, wide, raw, noise)))
            codes, filled = draft.codes, raw.where(~raw.isnan(), rebuilt)
            wide = fit_basis(filled, rng, MAX_COMPONENTS)[0]
            sample = sample_of(wide, wide.scores(filled), groups, training)
        draft = alternate(codes, sample, 0, reach=reach)
        finish = Finish.plan(draft, wide, sample, training.x, rng)
        settled = finish.settle(wide, codes, sample)
        finish = finish.bridged(wide, settled, sample.scores)
        basis, final = finish.fit(wide, settled, sample.scores)
        autoencoder = _assemble(basis, final, basis.scores(filled), noise, rng)

    progress(0.92, "Setting limits on held-out parts")
    pieces = []
    for seen, unseen in folds(len(raw), rng):
        others = filled[seen]
        their_basis = fit_basis(others, rng, MAX_COMPONENTS)[0]
        scores = their_basis.scores(others)
        with one_thread():
            basis, refit = finish.fit(their_basis, settled[seen], scores)
            codes = _place(refit, basis, raw[unseen], noise)
        rebuilt = basis.expand(refit.surface(codes))
        pieces.append((unseen, to_array(codes), to_array(raw[unseen] - rebuilt)))

    return Fit(
        ProjectingAutoencoder.from_state(autoencoder.state()),  # scoring runs on the CPU
        Unseen.joined(pieces),
        found.mean_squares,
        firmness,
        rivals,
    )


def _place(candidate: Candidate, basis: Basis, vectors: Tensor, noise: float) -> Tensor:
    codes = vectors.new_empty(len(vectors), candidate.codes.shape[1])
    for rows, view in basis.views(vectors):
        codes[rows] = candidate.place(view, noise)[0]
    return codes


def _assemble(
    basis: Basis, final: Candidate, scores: Tensor, noise: float, rng: np.random.Generator
) -> ProjectingAutoencoder:
    codes, misfits = project(
        final.surface, View(scores), final.codes[: len(scores)], noise, steps=6
    )
    return ProjectingAutoencoder(
        basis,
        fit_encoder(scores, codes, rng),
        final.surface,
        spread_out(final.codes, _ANCHORS),
        noise,
        doubtful_misfit=float(torch.minimum(3 * misfits.median(), misfits.quantile(0.99))),
    )
