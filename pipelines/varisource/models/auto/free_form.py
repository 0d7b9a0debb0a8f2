"""The steps of fitting a free-form surface, in order."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from varisource.models.auto.autoencoder import ProjectingAutoencoder
from varisource.models.auto.candidate import Candidate, alternate, grow_outwards
from varisource.models.auto.encoder_fit import fit_encoder
from varisource.models.auto.search import sample_of, search
from varisource.models.auto.separation import separate
from varisource.models.auto.smoothing import smooth, spread_out, tune_reach
from varisource.models.auto.surface import project
from varisource.models.base import Fit, Training, Unseen, folds
from varisource.models.basis import MAX_COMPONENTS, Basis, View
from varisource.models.compute import to_array
from varisource.models.principal_components import fit_basis
from varisource.progress import portion

_ANCHORS = 600
_TANGENTS = 100.0  # where no template fits, orthogonality says more than plain movements do
_REFILLS = 3
_UNIT_COUNTS = (32, 64, 128, 200, 320, 512)


def fit_free_form(wide: Basis, raw: Tensor, filled: Tensor, training: Training) -> Fit:
    """`raw` (parts, features) is in random order, and `filled` is the same without dropouts."""
    rng, progress = training.rng, training.progress
    found = search(wide, raw, filled, replace(training, progress=portion(progress, 0, 0.5)))
    sample = sample_of(found.basis, filled, training)
    noise, cost = sample.noise, sample.cost

    progress(0.5, "Placing the parts far out")
    start = found.best.place(View(sample.scores), noise)[0]
    codes = grow_outwards(start, sample, found.best.surface.reach).flattened()

    progress(0.65, "Fitting all the parts")
    reach = tune_reach(codes[:2500], wide.scores(filled[:2500]), 128, cost)
    for _ in range(0 if filled is raw else _REFILLS):
        # The surface fills dropouts far better than the straight components did.
        draft = alternate(codes, sample_of(wide, filled, training), 1, reach=reach)
        shapes = wide.expand(draft.surface(draft.explain(wide, raw, noise)[0]))
        codes, filled = draft.codes, raw.where(~raw.isnan(), shapes)
        wide = fit_basis(filled, rng, MAX_COMPONENTS)[0]
    sample = sample_of(wide, filled, training)
    # The fewest units that fit as well as any number, since scoring pays for each.
    errors = np.array([smooth(codes, sample.scores, reach, n, cost).error for n in _UNIT_COUNTS])
    units = _UNIT_COUNTS[np.argmax(errors <= errors.min() * (1 + 0.25 / len(wide.components)))]
    codes = alternate(codes, sample, 2, units, reach).codes

    def finished(wide: Basis, vectors: Tensor, codes: Tensor) -> tuple[Basis, Candidate]:
        """In just the directions that the surface really uses. Knowing the codes reveals patterns
        too faint to stand above the noise by themselves."""
        scores = wide.scores(vectors)
        points = smooth(codes, scores, reach, units, cost).surface(codes)
        squares, directions = torch.linalg.eigh(points.T @ points / len(points))
        faint = wide.noise * (0.01 + 0.5 * codes.shape[1] / len(points))
        turn = directions.flip(1)[:, : max(int((squares > faint).sum()), codes.shape[1] + 1)]
        scores = scores @ turn
        basis = replace(wide, components=turn.T @ wide.components, variances=scores.var(dim=0))
        return basis, Candidate(smooth(codes, scores, reach, units, cost).surface, codes)

    basis, final = finished(wide, filled, codes)
    scores = basis.scores(filled)
    codes, misfits = project(final.surface, View(scores), codes, noise, steps=6)
    doubtful = float(torch.minimum(3 * misfits.median(), misfits.quantile(0.99)))

    def with_tangents(codes: Tensor) -> tuple[Tensor, Tensor]:
        points, tangents = final.surface.with_tangents(codes)
        return basis.expand(points), basis.scale * tangents @ basis.components

    # The surface keeps its own codes, since it may bend sharply along just one of them.
    progress(0.85, "Separating the sources")
    left = raw - basis.expand(final.surface(codes))
    sources = separate(codes, left, with_tangents, training, tangent_weight=_TANGENTS)

    progress(0.9, "Setting limits on held-out parts")
    pieces = []
    for seen, unseen in folds(len(raw), rng):
        others = filled[seen]
        theirs, refit = finished(fit_basis(others, rng, MAX_COMPONENTS)[0], others, codes[seen])
        placed, residuals = refit.explain(theirs, raw[unseen], noise)
        pieces.append((unseen, to_array(placed @ sources.readers), to_array(residuals)))

    encoder, anchors = fit_encoder(scores, codes, rng), spread_out(codes, _ANCHORS)
    fitted = ProjectingAutoencoder(
        basis, encoder, final.surface, anchors, sources.readers, noise, doubtful
    )
    autoencoder = ProjectingAutoencoder.from_state(fitted.state())  # scoring runs on the CPU
    return Fit(autoencoder, Unseen.joined(pieces), found.errors, sources.stability, sources.rivals)
