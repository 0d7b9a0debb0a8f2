"""The Type 1 study: one part, measured again and again."""

import numpy as np
from scipy import stats

from varisource.scans import Array
from varisource.spc.gauge_study.crossed import SPREAD
from varisource_schemas.capability import Index
from varisource_schemas.gauge_studies import TypeOne

ALLOWED = 0.2  # the share of the tolerance that the gauge may take up


def type_1(values: Array, spread: float | None = None, reference: float | None = None) -> TypeOne:
    """`values` (trials,) are finite and differ. `spread` is the width of the tolerance."""
    mean, sigma, df = float(values.mean()), float(values.std(ddof=1)), len(values) - 1
    bias = p = cg = cgk = None
    if reference is not None:
        bias = mean - reference
        p = float(2 * stats.t.sf(abs(bias) / sigma * len(values) ** 0.5, df))
    if spread:
        value = ALLOWED * spread / (SPREAD * sigma)
        low, high = value * np.sqrt(stats.chi2.ppf([0.025, 0.975], df) / df)
        cg = Index(value=value, low=low, high=high)
        cgk = None if bias is None else value - abs(bias) / (SPREAD / 2 * sigma)
    return TypeOne(
        mean=mean,
        sigma=sigma,
        reference=reference,
        bias=bias,
        bias_p=p,
        spread=spread,
        cg=cg,
        cgk=cgk,
    )
