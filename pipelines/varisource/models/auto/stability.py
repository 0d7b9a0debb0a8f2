"""How far the sources would change had the parts, or our assumptions, been a little different."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from varisource.models.auto.candidate import alternate
from varisource.models.auto.outline import Outline
from varisource.models.auto.search import Trial
from varisource.models.auto.separation import Separation
from varisource.models.auto.untangling import Untangled
from varisource.models.compute import to_array, to_tensor
from varisource.scans import Array

_REFITS = 4
_SLANT = 0.4


def stability(
    untangled: Untangled, trial: Trial, outline: Outline, noise: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each source's worst rank correlation with refits, and the source that it then mixes with.

    A refit resamples the parts, and also supposes the causes' effects to be oblique. Without
    that, an answer that rests on orthogonality alone would come out the same each time and look
    certain. The scanner's noise in each coordinate is counted too.
    """
    candidate = untangled.candidate
    n_parts, n_sources = candidate.codes.shape
    noise_share = torch.linalg.inv_ex(outline.geometry(candidate).metric)[0]
    noise_share = noise * noise_share.diagonal(dim1=1, dim2=2).median(dim=0).values
    precision = np.sqrt(to_array(1 - noise_share / candidate.codes.var(dim=0)).clip(0, 1))

    worst, mixing = np.ones(n_sources), np.zeros((n_sources, n_sources))
    slant = candidate.codes.new_zeros(n_sources * (n_sources - 1) // 2)
    for refit in range(_REFITS if n_sources > 1 else 0):
        rows = to_tensor(rng.integers(n_parts, size=n_parts), trial.unseen.device)
        reach = candidate.surface.reach
        again = alternate(candidate.codes[rows], trial.seen[rows], 1, reach=reach)
        slant = -slant if refit % 2 else slant.new_tensor(rng.choice([-_SLANT, _SLANT], len(slant)))
        start = torch.diag(torch.ones_like(reach))
        codes = (
            Separation(outline.geometry(again))
            .run([start], replace(untangled.balance, slant=slant))
            .codes
        )
        ranks = rankdata(to_array(torch.cat([candidate.codes[rows], codes], dim=1)), axis=0)
        agreement = np.nan_to_num(np.corrcoef(ranks, rowvar=False)[:n_sources, n_sources:])
        agreement = np.abs(agreement[:, linear_sum_assignment(-np.abs(agreement))[1]])
        worst = np.minimum(worst, agreement.diagonal())
        mixing = np.maximum(mixing, agreement * (1 - np.eye(n_sources)))
    rivals = np.where(mixing.max(axis=1) > 0.15, mixing.argmax(axis=1), np.arange(n_sources))
    return worst * precision, rivals
