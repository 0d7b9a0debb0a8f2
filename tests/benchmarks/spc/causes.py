"""Whether an alarm names the right source, start and suspect."""

from collections import defaultdict

import numpy as np
from scipy.stats import spearmanr
from sklearn.decomposition import PCA

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.measures import pair_sources
from tests.benchmarks.spc.fits import FITS, NAMES, fitted
from tests.benchmarks.spc.runs import (
    finding_at,
    good_sources,
    history_of,
    signals,
    unrelated_tags,
)
from varisource.simulate.shapes import NORMAL_SIGMA, SHAPES
from varisource.spc.watch.monitor import Monitor

BASELINE, STEADY, SHIFTED, FOLLOWING, TRIALS = 3000, 500, 300, 30, 120
MOST_COMPONENTS = 12
ROWS = {
    "source": "2σ shift: the right source, as the alarm is raised",
    "later": "2σ shift: the right source, 30 parts later",
    "pca": "the same for PCA, with its best number of components",
    "start": "2σ shift: the start within 5 parts",
    "once": "2σ shift: exactly one alarm in the next 300 parts",
    "cavity": "3σ on one cavity of four: it is the first suspect",
    "unrelated": "five unrelated tags: a suspect is named",
}


def pca_namer(shape, seed):
    """PCA blames the true source that goes best with its component that has moved most."""
    baseline = shape.sample(BASELINE, seed, "normal")
    pca = PCA(MOST_COMPONENTS, whiten=True, random_state=0).fit(baseline.scans)
    agreement = spearmanr(pca.transform(baseline.scans), baseline.sources).statistic
    meaning = np.abs(agreement[:MOST_COMPONENTS, MOST_COMPONENTS:]).argmax(axis=1)

    def name(table):
        """For 1, 2, ... components."""
        moves = np.abs(pca.transform(table).mean(axis=0))
        return np.array([meaning[moves[:count].argmax()] for count in range(1, len(moves) + 1)])

    return name


def run(name, seed):
    model, shape = fitted(name, "normal", BASELINE, seed), SHAPES[name]
    monitor, rng = Monitor(model.limits_, model.source_numbers_), np.random.default_rng(2000 + seed)
    sample, pca = shape.sample(1000, 99, "normal"), pca_namer(shape, seed)
    numbers = pair_sources(model.transform(sample.scans), sample.sources)[0] + 1
    found = defaultdict(list)

    def produce(source, sigmas, tags):
        sources = good_sources(shape, STEADY + SHIFTED, rng)
        sources[STEADY:, source] += rng.choice([-1, 1]) * sigmas * NORMAL_SIGMA
        table = shape.measure(sources, rng).scans
        history, scans = history_of(model, table, tags)
        raised = [each for each in signals(monitor, history.readings) if each.raised > STEADY]

        def after(parts):
            """None, which counts as a miss, if there was no alarm."""
            if raised:
                last = raised[0].raised + parts
                return finding_at(last, model, raised[0], history, scans).diagnosis
            return None

        return table, raised, after

    for trial in range(TRIALS):
        source = trial % shape.n_sources
        table, raised, after = produce(source, 2, unrelated_tags(STEADY + SHIFTED, rng))
        first, later = after(0), after(FOLLOWING)
        found["once"].append(len(raised) == 1)
        found["source"].append(bool(first) and first.source == numbers[source])
        found["later"].append(bool(later) and later.source == numbers[source])
        found["start"].append(bool(later) and abs(later.first_sequence - STEADY - 1) <= 5)
        found["unrelated"].append(bool(later and later.suspects))
        last = (raised[0].raised if raised else STEADY) + FOLLOWING
        found["pca"].append(pca(table[STEADY:last]) == source)

        rows, cavity = np.arange(STEADY + SHIFTED), rng.integers(4)
        cavities = rows % 4 if trial // shape.n_sources % 2 else rng.integers(4, size=len(rows))
        tags = unrelated_tags(len(rows), rng)
        tags = [each | {"cavity": n} for each, n in zip(tags, cavities.tolist(), strict=True)]
        later = produce(source, 3 * (cavities[STEADY:] == cavity), tags)[2](FOLLOWING)
        named = [(each.tag, each.value) for each in later.suspects[:1]] if later else []
        found["cavity"].append(named == [("cavity", cavity)])
    return found


def causes():
    fits = FITS[BASELINE]
    results = run_all(run, [(name, seed) for name in NAMES for seed in range(fits)])
    shapes = [results[first : first + fits] for first in range(0, len(results), fits)]
    rows = [
        [
            words,
            *(
                f"{np.concatenate([fit[key] for fit in shape]).mean(axis=0).max():.1%}"
                for shape in shapes
            ),
        ]
        for key, words in ROWS.items()
    ]
    print_table(f"Diagnoses, in {fits * TRIALS} trials for each shape", ["", *NAMES], rows)
