"""Whether following an alarm's advice brings the process back, on shapes drawn at random.

Each cause is a logged setting plus what the log doesn't show. A setting is turned, or its
actuator fails, which moves the cause and not the log.
"""

import numpy as np
import pandas as pd

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.spc.runs import finding_at, history_of, signals
from varisource import Scan, VariationModel
from varisource.simulate.family import REPORT_SEEDS, draw_shape
from varisource.spc.watch.monitor import Monitor

BASELINE, STEADY, MOVED, FOLLOWING = 600, 100, 150, 50
LOGGED_SHARES = (0.95, 0.8, 0.5)  # of a cause's variance, by turns
SMALLEST, LARGEST = 1.5, 2.5  # σ of the setting, which keeps most moves within its range
BACK = 0.5  # σ of the cause
NOISY = "turned, where the log is a noisy measure"
FAULTS = {  # how much of the move the log shows
    "turned": 1.0,
    NOISY: 1.0,
    "turned, and no longer logged": np.nan,
    "half turned, half failed": 0.5,
    "actuator failed": 0.0,
}


def made(shape, share, count, rng, cause=0, move=0.0, logged_move=0.0):
    """Heights and tags. From `STEADY` on, a cause is off by `move`, its log by `logged_move`."""
    settings, rest = shape.draw_sources(count, rng), shape.draw_sources(count, rng)
    sources = np.sqrt(share) * settings + np.sqrt(1 - share) * rest
    sources[STEADY:, cause] += move
    settings[STEADY:, cause] += logged_move
    tags = [
        {f"knob {n} [bar]": 100 + 5 * value for n, value in enumerate(row) if np.isfinite(value)}
        | {"idle": idle}
        for row, idle in zip(settings.tolist(), rng.normal(size=count).tolist(), strict=True)
    ]
    return shape.measure(sources, rng).scans, tags


def followed(found, cause, move, gain):
    """What is left after turning every knob as advised. One σ of a setting moves its cause by
    `gain`."""
    turns = {
        each.tag: each.amount * (1 if each.direction == "raise" else -1)
        for each in found.knobs
        if each.amount
    }
    own = next((each for each in found.knobs if each.tag == f"knob {cause} [bar]"), None)
    given, left = bool(own and own.amount), 5 * move + turns.pop(f"knob {cause} [bar]", 0)
    return {
        "given": given,
        "back": np.abs([left, *turns.values()]).max() / 5 * gain <= BACK,
        "covered": given and abs(left) <= own.margin,
        "margin": own.margin / 5 * gain if given else np.nan,
        "blamed": any(each.log == "unmoved" for each in found.knobs),
        "left": left / 5 * gain * np.sign(move),
        "log": own.log if own else "none",
    }


def run(seed):
    shape, rng, share = draw_shape(seed), np.random.default_rng(seed), LOGGED_SHARES[seed % 3]
    baseline = zip(*made(shape, share, BASELINE, rng), strict=True)
    model = VariationModel().fit([Scan(z, shape.x, tags=tags) for z, tags in baseline])
    return pd.DataFrame(trials(model, shape, share, rng))


def trials(model, shape, share, rng):
    monitor = Monitor(model.limits_, model.source_numbers_)
    for fault, shown in FAULTS.items():
        for cause in rng.permutation(shape.n_sources)[np.arange(2) % shape.n_sources]:
            move = rng.choice([-1, 1]) * rng.uniform(SMALLEST, LARGEST)
            # Both kinds of log give the same baseline, so no model can tell them apart.
            gain = share ** (-0.5 if fault == NOISY else 0.5)
            move *= share if fault == NOISY else 1
            parts = made(shape, share, STEADY + MOVED, rng, cause, gain * move, shown * move)
            history, scans = history_of(model, *parts, shape.x)
            raised = [each for each in signals(monitor, history.readings) if each.raised > STEADY]
            for later in (0, FOLLOWING):
                row = {"fault": fault, "later": later, "share": share, "alarm": bool(raised)}
                if raised:
                    last = min(raised[0].raised + later, len(scans))
                    found = finding_at(last, model, raised[0], history, scans).diagnosis
                    row |= followed(found, cause, move, gain) | {"advice": found.advice}
                yield row


def print_results(results, title):
    def percent(values):
        return f"{values.astype(float).fillna(0).mean():.0%}" if len(values) else "–"

    rows = []
    for (fault, later), own in results.groupby(["fault", "later"], sort=False):
        given = own[own.given.eq(True)]
        rows.append(
            [
                fault,
                f"{later} parts later" if later else "as it is raised",
                percent(own.given),
                percent(given.back),
                percent(own.back),
                percent(given.covered),
                f"±{given.margin.median():.2f}σ" if len(given) else "–",
                percent(own.blamed),
            ]
        )
    header = ["setting", "advice", "amount given", f"of those, back within {BACK}σ (target 90%)"]
    header += ["of all", "interval holds (95%)", "its median", "actuator blamed"]
    print_table(title, header, rows)


def knobs(seeds=REPORT_SEEDS):
    results = pd.concat(run_all(run, [(seed,) for seed in seeds]), ignore_index=True)
    each = len(results) // (2 * len(FAULTS))
    title = f"Moves of {SMALLEST}σ to {LARGEST}σ of a setting, {each} a row, on {len(seeds)} shapes"
    print_results(results, title)
