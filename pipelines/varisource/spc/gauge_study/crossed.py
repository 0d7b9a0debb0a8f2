"""Gauge R&R by the ANOVA method of AIAG's MSA manual, with parts and operators as random."""

import numpy as np
from scipy import stats

from varisource.scans import Array
from varisource_schemas.gauge_studies import AnovaRow, Component, Crossed, Term, Variation

POOLED_ABOVE = 0.05  # the p-value of an interaction that counts as repeatability
SPREAD = 6  # sigmas
_CATEGORIES = 1.41  # √2, rounded as the manual has it


def crossed(values: Array, tolerance: float | None = None, process: float | None = None) -> Crossed:
    """`values` (parts, operators, trials) are finite, and some repeats differ. `process` is the
    sigma of the line's parts. With one operator, the ANOVA is one-way."""
    parts, operators, trials = values.shape
    sums = _sums_of_squares(values)
    full, pooled = _table(sums), None
    if "interaction" in full and (full["interaction"].p or 0) > POOLED_ABOVE:
        (df, squares), (own_df, own) = sums.pop("interaction"), sums["repeatability"]
        pooled = _table(sums | {"repeatability": (df + own_df, squares + own)})

    used = pooled or full
    sizes: dict[Term, int] = {
        "operator": parts * trials,
        "interaction": trials,
        "part": operators * trials,
    }
    own_variance = {
        term: max(0.0, (used[term].mean_square - used[below].mean_square) / size)
        for term, size in sizes.items()
        if term in used and (below := _tested_against(term, "interaction" in used))
    }
    part, repeatability = own_variance.pop("part"), used["repeatability"].mean_square
    grr = repeatability + sum(own_variance.values())
    variances: dict[Component, float] = {"grr": grr, "repeatability": repeatability}
    if own_variance:
        variances["reproducibility"] = sum(own_variance.values())
        variances.update(own_variance.items())
    variances |= {"part": part, "total": grr + part}

    def variation(variance: float) -> Variation:
        sigma, share = variance**0.5, variance / (grr + part)
        return Variation(
            sigma=sigma,
            of_variance=share,
            of_study=share**0.5,
            of_tolerance=SPREAD * sigma / tolerance if tolerance else None,
            of_process=sigma / process if process else None,
        )

    return Crossed(
        anova=list(full.values()),
        pooled=list(pooled.values()) if pooled else None,
        components={name: variation(each) for name, each in variances.items()},
        ndc=max(1, int(_CATEGORIES * (part / grr) ** 0.5)),
    )


def _sums_of_squares(values: Array) -> dict[Term, tuple[int, float]]:
    """Each with its degrees of freedom."""
    parts, operators, trials = values.shape
    values = values - values.mean()
    part, operator, cell = (values.mean(axes, keepdims=True) for axes in ((1, 2), (0, 2), 2))
    effects: dict[Term, tuple[int, Array]] = {
        "part": (parts - 1, part),
        "operator": (operators - 1, operator),
        "interaction": ((parts - 1) * (operators - 1), cell - part - operator),
        "repeatability": (parts * operators * (trials - 1), values - cell),
    }
    return {
        term: (df, float(values.size * np.mean(effect**2)))
        for term, (df, effect) in effects.items()
        if df
    }


def _tested_against(term: Term, has_interaction: bool) -> Term | None:
    if term == "repeatability":
        return None
    return "interaction" if has_interaction and term != "interaction" else "repeatability"


def _table(sums: dict[Term, tuple[int, float]]) -> dict[Term, AnovaRow]:
    rows = {}
    for term, (df, squares) in sums.items():
        f = p = None
        if (below := _tested_against(term, "interaction" in sums)) and sums[below][1]:
            below_df, below_squares = sums[below]
            f = squares / df / (below_squares / below_df)
            p = float(stats.f.sf(f, df, below_df))
        rows[term] = AnovaRow(
            term=term, df=df, sum_of_squares=squares, mean_square=squares / df, f=f, p=p
        )
    return rows
