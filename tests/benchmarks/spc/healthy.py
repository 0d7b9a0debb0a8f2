"""Healthy lines: how quiet they stay, and whether one cavity that moves is named."""

import numpy as np

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.spc.runs import signals
from varisource import VariationModel, find_alarms
from varisource.scoring.readings import Readings
from varisource.simulate.family import REPORT_SEEDS, draw_shape
from varisource.simulate.habits import HABITS, healthy_line
from varisource.spc.watch.monitor import Monitor
from varisource_schemas.diagnoses import DEFAULT_BUDGET

BASELINE, GOOD_PARTS, STEADY, OWN_PARTS, TRIALS = 2000, 20_000, 400, 40, 5


def line_and_model(seed, habit):
    line = healthy_line(draw_shape(seed), habit, BASELINE + GOOD_PARTS, seed)
    return line, VariationModel().fit(line.scans(range(BASELINE)))


def is_named(line, model, trial):
    """Whether a 3σ move of one cavity is an alarm's first suspect, within 40 of its parts."""
    rng, count = np.random.default_rng(trial), line.values.max()
    rows = range(BASELINE, BASELINE + STEADY + OWN_PARTS * count)
    cavity, moves = rng.integers(count) + 1, np.zeros((len(rows), line.shape.n_sources))
    moves[line.values[rows] == cavity, rng.integers(line.shape.n_sources)] = rng.choice([-3, 3])
    moves[:STEADY] = 0
    scans = line.scans(rows, trial + 1, moves)
    alarms = [
        each for each in find_alarms(model, scans, model.assess(scans)) if each.raised > STEADY
    ]
    first = [suspect for each in alarms for suspect in each.finding.diagnosis.suspects[:1]]
    return any((each.tag, each.value) == ("cavity", cavity) for each in first)


def run(seed, habit):
    line, model = line_and_model(seed, habit)
    scans = line.scans(range(BASELINE, BASELINE + GOOD_PARTS))
    assessed, monitor = model.assessment(scans), Monitor(model.limits_, model.source_numbers_)
    alarms = signals(monitor, Readings.of(assessed, scans))
    named = [is_named(line, model, trial) for trial in range(TRIALS * (habit == "cavities"))]
    rate = len(alarms) / GOOD_PARTS * DEFAULT_BUDGET
    return assessed.flags.mean(), rate, not model.summary_.review.stable, named


def healthy(seeds=REPORT_SEEDS[:30]):
    rows, named = [], []
    for habit in HABITS:
        flagged, rates, unstable, trials = zip(
            *run_all(run, [(n, habit) for n in seeds]), strict=True
        )
        named += [trial for each in trials for trial in each]
        shares = f"{np.mean(flagged):.2%} ({np.median(flagged):.2%})"
        rows.append([habit, shares, f"{np.mean(rates):.2f}", f"{np.mean(unstable):.0%}"])
    print_table(
        f"Healthy lines: {len(seeds)} shapes, each with {GOOD_PARTS:,} good parts",
        ["habit", "flagged: mean (median)", "false alarms over the budget", "called unstable"],
        [["target", "0.15% to 0.4%", "1.25", "under 10%"], *rows],
    )
    print(f"\nA 3σ move of one cavity is named in {np.mean(named):.0%} of {len(named)} trials.")
