"""Finding a template's sources: how many there are, and which."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

from varisource.models.auto.checks import (
    FAINT,
    PARTS_PER_FOUND_SOURCE,
    follows,
    is_clustered,
    noise_ceiling,
)
from varisource.models.auto.encoder import fit_encoder
from varisource.models.auto.registration import blur, register, slope
from varisource.models.auto.separation import Separation, separate
from varisource.models.auto.template import Template, project, terms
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
from varisource.models.base import MAX_FOUND_SOURCES, Fit, Training, Unseen, folds
from varisource.models.basis import Basis, fit_basis
from varisource.models.compute import to_array

_SEARCH_PARTS, _SEARCH_POINTS = 1000, 400
_SHARES = (0.85, 0.95, 0.995)  # of the parts, the best fitting first: the rest may be misplaced
_MOST_PASSES = 5
_STILL_GAINING = 0.97
_ROUNDS = 3
_STEPS = 8
_COMPONENTS = 32
_ALIASING = 3.0  # places: a sharp corner that moves between two samples is no source
_MEDIAN_SQUARE = 0.455  # of a standard normal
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
    pieces = []
    for seen, unseen in folds(len(scans), training.rng):
        refit = refit_heights(template, scans[seen], codes[seen], rounds=1)
        found, left = project(refit, scans[unseen], codes[unseen], steps=4)
        left = torch.cat([left, lengths[unseen] - terms(found, template.factors) @ length], dim=1)
        pieces.append((unseen, _stored(found), _stored(left) * scale))
    held_out = Unseen.joined(pieces)

    basis = wide.first(min(wide.above_noise + 2, _COMPONENTS))
    anchors = np.resize(_stored(codes), (_ANCHORS, codes.shape[1]))
    along = np.linspace(-_FARTHEST_ANCHOR, _FARTHEST_ANCHOR, _ANCHORS)
    anchors[range(_ANCHORS), np.arange(_ANCHORS) % codes.shape[1]] = along
    heights, length = (_stored(each) * scale for each in (template.heights, length))
    heights[0] += level
    length[0] += level
    autoencoder = TemplateAutoencoder(
        Basis.from_state(basis.state()),  # on the CPU
        list(map(_stored, fit_encoder(basis.scores(filled), codes, training.rng))),
        Template(n_points, heights, _stored(template.moves), to_array(template.factors)),
        length,
        anchors,
        min(3 * np.median(held_out.errors), np.quantile(held_out.errors, 0.99)),
    )
    curve = [error * scale**2 for error in errors]
    return Fit(autoencoder, held_out, curve, sources.stability, sources.rivals)


def _stored(values: Tensor) -> np.ndarray:
    """Laid out as in a file, so that a saved model rounds in the same way."""
    return np.ascontiguousarray(to_array(values), dtype=np.float64)


def _find_sources(
    whole: Tensor, whole_filled: Tensor, training: Training
) -> tuple[Straightened, Tensor, list[float], Separation]:
    """On a sample and a coarser grid: the parts straightened, their sources, and the mean squared
    errors with 1, 2, ... sources."""
    scans, filled, some = whole, whole_filled, slice(_SEARCH_PARTS)
    if whole.shape[1] > _SEARCH_POINTS:
        scans = filled = adaptive_avg_pool1d(whole_filled, _SEARCH_POINTS)

    def refit(kept: Tensor, codes: Tensor, rows: slice) -> tuple[Template, Tensor, Tensor]:
        template, codes = alternate(parts[kept].template(codes), scans[kept], codes, _ROUNDS)
        nearest = codes[torch.cdist(filled[rows], filled[kept]).argmin(dim=1)]
        return template, *project(template, scans[rows], nearest, _STEPS)

    parts, misfits = _start(filled[some], training.rng)
    for done in range(_MOST_PASSES):
        training.progress(0.05 + 0.07 * done, "Moving a template")
        kept, before = _best(misfits, _SHARES[min(done, 1)]), misfits.mean()
        suspect = FAINT if done else 1.0  # at first, the registration's errors are large
        codes, errors = _pick_codes(parts[kept], training.n_sources, training.rng, suspect)
        template, codes, residuals = refit(kept, codes, some)
        parts = Straightened.by_template(template, codes, residuals)
        misfits = residuals.square().nanmean(dim=1)
        if done and misfits.mean() > _STILL_GAINING * before:
            break

    training.progress(0.4, "Separating the sources")
    kept, first = (
        _best(misfits, _SHARES[-1]),
        separate(codes, residuals, template.with_tangents, training),
    )
    template, codes, residuals = refit(kept, standardise(codes @ first.readers)[kept], slice(None))
    if scans is whole:
        parts = Straightened.by_template(template, codes, residuals)
    else:
        finer = (whole.shape[1] - 1) / (scans.shape[1] - 1)
        parts = Straightened.of(whole_filled, finer * codes @ template.moves)
    codes = codes if is_clustered(codes) else _unbent(codes)
    last = separate(codes, residuals, template.with_tangents, training, nearly=True)
    return parts, standardise(codes @ last.readers), errors, last


def _unbent(codes: Tensor) -> Tensor:
    """Take from each code what a product of the others clearly predicts of it. Such a bend would
    pass for a skewed or a heavy-tailed cause."""
    codes, count = codes.clone(), codes.shape[1] - 1
    for source in range(count + 1 if count else 0):
        others = codes.roll(-source, 1)[:, 1:]
        bends = torch.linalg.qr(terms(others, list_products(others))).Q[:, 1 + count :]
        loadings = bends.T @ codes[:, source]
        codes[:, source] -= bends @ loadings.where(loadings.abs() > _SIGNIFICANT, 0)
    return codes


def _start(scans: Tensor, rng: np.random.Generator) -> tuple[Straightened, Tensor]:
    """The parts registered, and how unlike the others (parts,) each one still is.

    Registration can also bend what was straight. The parts are left as they are if they are then
    far nearer to linear.
    """
    moves, bends = register(scans), []
    starts: list[tuple[Straightened, Tensor]] = []
    for parts in (Straightened.of(scans, 0 * moves), Straightened.of(scans, moves)):
        misfits = slope(blur(parts.curves - parts.curves.mean(dim=0), 2)).norm(dim=1)
        best = parts[_best(misfits, _SHARES[0])]
        if not starts:
            count = _pick_codes(best, None, rng)[0].shape[1]
        basis = fit_basis(best.linearised(), rng, MAX_FOUND_SOURCES + 1)[0]
        bends.append(basis.variances[count] * basis.scale**2)
        starts.append((parts, misfits))
    return starts[0] if 2 * bends[0] < bends[1] else starts[1]


def _best(misfits: Tensor, share: float) -> Tensor:
    return misfits.argsort()[: round(share * len(misfits))]


def _pick_codes(
    parts: Straightened, count: int | None, rng: np.random.Generator, suspect: float = 1.0
) -> tuple[Tensor, list[float]]:
    """Take the largest pattern that no smooth function of the codes so far explains, for as long
    as it stands out from the patterns of the noise. Medians keep a few misfits from counting.

    Below the share `suspect` of the variation, a pattern that follows from the codes is no source.
    """
    linear = parts.linearised()
    n_parts, n_places = linear.shape
    basis = fit_basis(linear, rng, _COMPONENTS)[0].first(_COMPONENTS)
    scores = basis.scores(linear) * basis.scale
    smoothing = basis.components @ blur(basis.components, _ALIASING).T
    beyond = (basis.scale**2 * (n_parts - 1) - scores.square().sum()).clamp(min=0)
    most = count or min(MAX_FOUND_SOURCES, n_parts // PARTS_PER_FOUND_SOURCE)
    picked, left = scores[:, :0], scores
    sources: list[int] = []
    errors: list[float] = []
    for index in range(most + 1):
        sizes = left.square().sum(dim=1, keepdim=True)
        tamed = left * (2 * sizes.median() / sizes).clamp(max=1).sqrt()
        scatter = tamed.T @ tamed / n_parts
        noise = noise_ceiling(torch.linalg.eigvalsh(scatter).flip(0))
        direction = smoothing @ torch.linalg.eigh(smoothing @ scatter @ smoothing)[1][:, -1:]
        pattern = (left @ direction)[:, 0]
        picked = torch.linalg.qr(torch.cat([picked, scores @ direction], dim=1)).Q * n_parts**0.5
        design = terms(picked, list_products(picked))
        left = scores - design @ regress(design, scores)
        error = float(left.square().sum() + beyond) / n_places / (n_parts - design.shape[1])
        is_noise = not count and sources and pattern.square().median() / _MEDIAN_SQUARE < noise
        if index == most or is_noise:
            break
        is_echo = pattern.var() < suspect * basis.scale**2 and follows(pattern, picked[:, sources])
        if count or not is_echo or is_clustered(picked):
            sources.append(index)
            errors.append(error)
    return picked[:, sources], [*errors, error]
