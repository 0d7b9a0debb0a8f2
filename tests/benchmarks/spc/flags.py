"""How many good parts are flagged."""

import numpy as np

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.spc.fits import FITS, NAMES, model_for
from tests.benchmarks.spc.runs import good_sources
from varisource import VariationModel
from varisource.simulate.shapes import NORMAL_SIGMA, SHAPES

AWKWARD_PARTS, AWKWARD_FITS = 1000, 3
NEW_PARTS = 20_000


def normal(rng, size):
    return rng.normal(0, NORMAL_SIGMA, size)


def skewed(rng, size):
    return NORMAL_SIGMA * (rng.gamma(4, size=size) - 4) / 2


def bounded(rng, size):
    return rng.uniform(-1, 1, size)


def two_cavities(rng, size):
    sources = normal(rng, size)
    sources[:, 1] = sources[:, 1] / 3 + np.resize([-0.6, 0.6], size[0])
    return sources


def with_dropouts(scans, rng):
    """Each scan loses up to 30% of its points, and one in five a tenth more in one piece."""
    count, width = scans.shape
    lost = rng.random(scans.shape) < rng.uniform(0, 0.3, (count, 1))
    from_gap = np.arange(width) - rng.integers(width, size=(count, 1))
    lost |= (from_gap >= 0) & (from_gap < width // 10) & (rng.random((count, 1)) < 0.2)
    return np.where(lost, np.nan, scans)


def usually_flagged(name, parts, seed, autocorrelation):
    shape, rng = SHAPES[name], np.random.default_rng([seed, parts])
    new = shape.measure(good_sources(shape, NEW_PARTS, rng, autocorrelation), rng)
    return model_for(name, parts, seed, autocorrelation).assess(new.scans).flag.mean()


def awkwardly_flagged(name, parts, seed, draw, dropouts=False):
    shape, rng = SHAPES[name], np.random.default_rng([seed, parts])

    def scans(count):
        complete = shape.measure(draw(rng, (count, shape.n_sources)), rng).scans
        return with_dropouts(complete, rng) if dropouts else complete

    model = VariationModel(random_state=seed).fit(scans(parts))
    return model.assess(scans(NEW_PARTS)).flag.mean()


def over_fits(flagged, name, parts, fits, *how):
    rates = run_all(flagged, [(name, parts, seed, *how) for seed in range(fits)])
    return f"{np.mean(rates):.2%}" + (f" ({min(rates):.2%} to {max(rates):.2%})" * (fits > 1))


def flags():
    print_table(
        "Good parts flagged, with normal sources: the mean over fits, and their range",
        ["baseline", "lag-one autocorrelation", "fits", *NAMES],
        [
            [
                f"{parts:,}",
                lag,
                fits,
                *(over_fits(usually_flagged, name, parts, fits, lag) for name in NAMES),
            ]
            for lag in (0, 0.5)
            for parts, fits in FITS.items()
        ],
    )
    awkward = {
        "skewed sources (gamma, skewness 1)": [skewed],
        "bounded sources (uniform)": [bounded],
        "two cavities, 9σ apart": [two_cavities],
        "up to 40% dropouts": [normal, True],
    }
    print_table(
        f"Good gaskets flagged, over {AWKWARD_FITS} fits of {AWKWARD_PARTS:,} parts",
        ["case", "flagged"],
        [
            [case, over_fits(awkwardly_flagged, "gasket", AWKWARD_PARTS, AWKWARD_FITS, *how)]
            for case, how in awkward.items()
        ],
    )
