"""Finding a template's sources: how many there are, and which."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d

from varisource.models.auto.registration import blur, register, slope
from varisource.models.auto.template import Template, project, terms
from varisource.models.auto.template_fit import (
    Straightened,
    alternate,
    list_products,
    refit_heights,
    regress,
)
from varisource.models.auto.unmixing import Unmixing
from varisource.models.auto.warps import standardise
from varisource.models.base import MAX_FOUND_SOURCES, Training
from varisource.models.basis import fit_basis
from varisource.models.compute import to_tensor

NOISE_RANK = 8  # so many patterns down, residuals are taken for noise
_ABOVE_NOISE = 8.0  # texture alone makes the first pattern up to five times that one
_SEARCH_PARTS, _SEARCH_POINTS = 1000, 400
_PARTS_PER_FOUND_SOURCE = 15
_SHARES = (0.85, 0.95, 0.995)  # of the parts, the best fitting first: the rest may be misplaced
_ROUNDS = 3
_STEPS = 8
_COMPONENTS = 32
_ALIASING = 3.0  # places: a sharp corner that moves between two samples is no source
_MEDIAN_SQUARE = 0.455  # of a standard normal
_SIGNIFICANT = 4.0  # standard errors
_AMONG_CLUSTERS = 30  # where a few cavities sit says no more than so many independent parts


@dataclass(frozen=True)
class TemplateSources:
    template: Template
    codes: Tensor  # (parts, sources)
    stability: Tensor  # (sources,)
    rivals: Tensor  # (sources,)
    errors: list[float]  # mean squares with 1, 2, ... sources, and with one more


def find_sources(
    whole: Tensor, whole_filled: Tensor, clustered: bool, training: Training
) -> TemplateSources | None:
    """`whole` (parts, points) is in random order, and `whole_filled` is without its dropouts."""
    scans, filled = whole, whole_filled
    if whole.shape[1] > _SEARCH_POINTS:
        scans = filled = adaptive_avg_pool1d(whole_filled, _SEARCH_POINTS)
    times = np.arange(len(scans)) if training.times is None else training.times[: len(scans)]
    in_time, some = to_tensor(times.argsort(), scans.device), slice(_SEARCH_PARTS)

    def fitted(kept: Tensor, codes: Tensor, rows: slice) -> tuple[Template, Tensor, Tensor]:
        template, codes = alternate(parts[kept].template(codes), scans[kept], codes, _ROUNDS)
        nearest = codes[torch.cdist(filled[rows], filled[kept]).argmin(dim=1)]
        return template, *project(template, scans[rows], nearest, _STEPS)

    def unmixing(order: Tensor) -> Unmixing:
        typical, effects = template.with_tangents(codes.median(dim=0, keepdim=True).values)
        evidence = _AMONG_CLUSTERS if clustered else len(codes)
        return Unmixing(codes[order], typical[0], effects[0], residuals.nan_to_num(), evidence)

    if (start := _start(filled[some], training.rng)) is None:
        return None
    parts, misfits = start
    for done, share in enumerate(_SHARES[:-1]):
        training.progress(0.1 + 0.15 * done, "Moving a template")
        kept = _best(misfits, share)
        codes, errors = _pick_codes(parts[kept], training.n_sources, training.rng)
        template, codes, residuals = fitted(kept, codes, some)
        parts = Straightened.by_template(template, codes, residuals)
        misfits = residuals.square().nanmean(dim=1)

    training.progress(0.4, "Separating the sources")
    order, kept = in_time[in_time < len(codes)], _best(misfits, _SHARES[-1])
    first = unmixing(order)
    codes = first.sources(first.settle(first.search(training.rng))[0])[order.argsort()][kept]
    template, codes, residuals = fitted(kept, codes if clustered else _unbent(codes), slice(None))
    last = unmixing(in_time)
    mixing, stability, rivals = last.settle(last.as_given)
    stability = stability * _precision(template, codes[some], misfits.median())

    training.progress(0.6, "Fitting all the parts")
    if scans is whole:
        parts = Straightened.by_template(template, codes, residuals)
    else:
        finer = (whole.shape[1] - 1) / (scans.shape[1] - 1)
        parts = Straightened.of(whole_filled, finer * codes @ template.moves)
    codes = last.sources(mixing)[in_time.argsort()]
    template = parts.template(codes)
    for _ in range(2):
        codes = project(template, whole, codes, 2)[0]
        template = refit_heights(template, whole, codes, 2)
    return TemplateSources(template, codes, stability, rivals, errors)


def _start(scans: Tensor, rng: np.random.Generator) -> tuple[Straightened, Tensor] | None:
    """The parts registered, and how unlike the others (parts,) each one still is.

    Registration can also bend what was straight. The parts are left as they are if they are then
    far nearer to linear. If they then take fewer codes, there is no feature to move.
    """
    moves, starts, counts, bends = register(scans), [], [], []
    for parts in (Straightened.of(scans, 0 * moves), Straightened.of(scans, moves)):
        misfits = slope(blur(parts.curves - parts.curves.mean(dim=0), 2)).norm(dim=1)
        best = parts[_best(misfits, _SHARES[0])]
        counts.append(_pick_codes(best, None, rng)[0].shape[1])
        basis = fit_basis(best.linearised().double(), rng, MAX_FOUND_SOURCES + 1)[0]
        bends.append(basis.variances[counts[0]] * basis.scale**2)
        starts.append((parts, misfits))
    if counts[0] < counts[1]:
        return None
    return starts[0] if 2 * bends[0] < bends[1] else starts[1]


def _best(misfits: Tensor, share: float) -> Tensor:
    return misfits.argsort()[: round(share * len(misfits))]


def _pick_codes(
    parts: Straightened, count: int | None, rng: np.random.Generator
) -> tuple[Tensor, list[float]]:
    """Take the largest pattern that no smooth function of the codes so far explains, for as long
    as it stands out from the patterns of the noise. Medians keep a few misfits from counting."""
    linear = parts.linearised().double()
    n_parts, n_places = linear.shape
    basis = fit_basis(linear, rng, _COMPONENTS)[0].first(_COMPONENTS)
    scores = basis.scores(linear) * basis.scale
    smoothing = basis.components @ blur(basis.components, _ALIASING).T
    beyond = (basis.scale**2 * (n_parts - 1) - scores.square().sum()).clamp(min=0)
    most = count or min(MAX_FOUND_SOURCES, n_parts // _PARTS_PER_FOUND_SOURCE)
    codes, left, errors = scores[:, :0], scores, []
    while True:
        sizes = left.square().sum(dim=1, keepdim=True)
        tamed = left * (2 * sizes.median() / sizes).clamp(max=1).sqrt()
        scatter = tamed.T @ tamed / n_parts
        noise = torch.linalg.eigvalsh(scatter)[-1 - NOISE_RANK]
        direction = smoothing @ torch.linalg.eigh(smoothing @ scatter @ smoothing)[1][:, -1:]
        size = (left @ direction).square().median() / _MEDIAN_SQUARE
        more = torch.linalg.qr(torch.cat([codes, scores @ direction], dim=1)).Q * n_parts**0.5
        design = terms(more, list_products([0.5**k for k in range(more.shape[1])], n_parts))
        left = scores - design @ regress(design, scores)
        errors.append(float(left.square().sum() + beyond) / n_places / (n_parts - design.shape[1]))
        is_noise = not count and size < _ABOVE_NOISE * noise
        if len(errors) > most or (is_noise and len(errors) > 1):
            return codes.to(parts.curves), errors
        codes = more


def _unbent(codes: Tensor) -> Tensor:
    """Take from each code what a product of the others clearly predicts of it. Where features pass
    over one another, one source's curvature can pass for another source."""
    codes, count = codes.clone(), codes.shape[1] - 1
    for source in range(count + 1 if count else 0):
        others = torch.cat([codes[:, :source], codes[:, source + 1 :]], dim=1)
        design = terms(others, list_products([1.0] * count, len(codes)))
        bends = torch.linalg.qr(design).Q[:, 1 + count :]
        loadings = bends.T @ codes[:, source]
        codes[:, source] -= bends @ loadings.where(loadings.abs() > _SIGNIFICANT, 0)
    return standardise(codes)


def _precision(template: Template, codes: Tensor, noise: Tensor) -> Tensor:
    """(sources,): the correlation of each code with what it would be without the noise."""
    tangents = template.with_tangents(codes)[1].double()
    scatter = torch.linalg.inv_ex(tangents @ tangents.mT)[0].diagonal(dim1=1, dim2=2)
    return (1 - noise * scatter.median(dim=0).values).nan_to_num().clamp(0, 1).sqrt()  # type: ignore[no-any-return]
