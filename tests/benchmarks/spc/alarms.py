"""False alarms against the budget, and how soon a shift alarms."""

import numpy as np

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.spc.fits import FITS, NAMES, model_for
from tests.benchmarks.spc.runs import good_sources, signals
from varisource.scoring.readings import Readings
from varisource.simulate.shapes import NORMAL_SIGMA, SHAPES
from varisource.spc.watch.monitor import Monitor
from varisource_schemas.diagnoses import DEFAULT_BUDGET

GOOD_PARTS = 400_000  # for each figure, shared among its fits
STEADY, SHIFTED, TRIALS = 100, 300, 20


def readings_of(model, shape, sources, rng):
    return Readings.of(model.assess(shape.measure(sources, rng).scans))


def run(name, parts, seed, autocorrelation):
    """The number of false alarms, and for each source the delays after a 1σ shift."""
    model, shape = model_for(name, parts, seed, autocorrelation), SHAPES[name]
    monitor, rng = Monitor(model.limits_, model.source_numbers_), np.random.default_rng(1000 + seed)
    false_alarms = 0
    for _ in range(GOOD_PARTS // FITS[parts] // 50_000):
        sources = good_sources(shape, 50_000, rng, autocorrelation)
        false_alarms += len(signals(monitor, readings_of(model, shape, sources, rng)))
    delays = np.empty((shape.n_sources, TRIALS))
    for source, trial in np.ndindex(delays.shape):
        sources = good_sources(shape, STEADY + SHIFTED, rng, autocorrelation)
        sources[STEADY:, source] += (-1) ** trial * NORMAL_SIGMA
        raised = [each.raised for each in signals(monitor, readings_of(model, shape, sources, rng))]
        delays[source, trial] = min([n - STEADY for n in raised if n > STEADY], default=np.inf)
    return false_alarms, delays


def alarms():
    rows = []
    for autocorrelation in (0, 0.5):
        for parts, fits in FITS.items():
            cases = [(name, parts, seed, autocorrelation) for name in NAMES for seed in range(fits)]
            results, rates, delays = run_all(run, cases), [], []
            for first in range(0, len(cases), fits):
                counts, each = zip(*results[first : first + fits], strict=True)
                rates.append(f"{sum(counts) / GOOD_PARTS * DEFAULT_BUDGET:.2f}")
                delays.append(f"{np.median(np.hstack(each), axis=1).max():.0f}")
            rows.append([f"{parts:,}", autocorrelation, fits, *rates, " / ".join(delays)])
    print_table(
        "False alarms as a multiple of the budget, and the median parts until a 1σ shift alarms",
        ["baseline", "autocorrelation", "fits", *NAMES, "delay, on the slowest source"],
        rows,
    )
