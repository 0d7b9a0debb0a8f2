"""Whether an alarm tells a move's direction and size, on shapes drawn at random."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.names import WIDTHS
from tests.benchmarks.spc.fits import kept
from tests.benchmarks.spc.runs import finding_at, history_of, signals
from varisource import Scan, VariationModel
from varisource.simulate.family import REPORT_SEEDS, draw_shape
from varisource.sources.readouts import SHAPE
from varisource.spc.watch.monitor import Monitor

BASELINE, NEW_BASELINE, STEADY, MOVED, FOLLOWING = 1000, 300, 100, 100, 50
MOVES = (2, 4, 6, 8)  # σ
NEW_LEVEL = 4  # σ
SMALLEST_FEATURE = 0.25  # of its usual size or width: no move takes one further towards nothing
TOLERANCE = 0.2
DENTED, DENT_DEPTH, DENT_WIDTH = 200, 8, 0.02  # in σ of the noise, and in x
MARK = re.compile(r"\ba (dent|bump|dip|peak) ")
TOLD_AS = {kind: (kind,) for kind in ("shift", "level", "tilt")} | {
    "place": ("shift",),
    "width": ("width", "stretch"),
    "size": ("height", "gain"),
    "gain": ("height", "gain"),
}
UPWARDS = {"peak": 1, "plateau": 1, "dip": -1, "gap": -1, SHAPE: 1}  # a dip's height is its depth


def is_possible(shape, level):
    """Whether each feature still has some size and width."""
    return all(
        1 + sigmas * amount >= SMALLEST_FEATURE
        for cause, sigmas in zip(shape.causes, level, strict=True)
        for (_, kind), amount in cause.items()
        if kind in ("size", "width", "gain")
    )


def truth_of(shape, readout, old, new):
    """What the generator did between two rows of sources, in the terms of this read-out.

    It is 0 if it did no such thing, and infinite for a feature that has no one width.
    """
    source, x = int(np.abs(new - old).argmax()), shape.x
    change = np.diff(shape.clean(np.array([old, new])), axis=0)[0]
    if readout.until is not None:
        return change[(x >= readout.at) & (x <= readout.until)].mean()
    if readout.kind in ("shape", "height") and readout.feature in UPWARDS:
        reach = 0.01 if readout.kind == "shape" else 0.05 if readout.at else 1
        near = change[np.abs(x - (readout.at or 0)) <= reach]
        return near[np.abs(near).argmax()] * UPWARDS[readout.feature]
    moved = {each: per * (new - old)[source] for each, per in shape.causes[source].items()}
    found = [_amount(shape, readout, *each, old) for each in moved.items()]
    return sum(found) if readout.kind == "shift" else max(found, key=abs)


def _amount(shape, readout, movement, amount, old):
    """Of one of a cause's movements."""
    index, kind = movement
    feature = None if index is None else shape.features[index]
    if kind == "width" and readout.kind == "shift" and readout.at:  # a flank moves outwards
        return amount * (readout.at - (feature.place if feature else 0.5))
    is_there = not (feature and readout.at) or abs(readout.at - feature.place) <= 0.2
    if readout.kind not in TOLD_AS[kind] or not is_there:
        return 0
    if kind == "width" and feature:
        return amount * feature.width * WIDTHS.get(feature.kind, np.inf)
    if kind in ("size", "gain"):
        alone = replace(shape, causes=(*shape.causes, {movement: amount}))
        change = np.diff(alone.clean(np.array([[*old, 0], [*old, 1]])), axis=0)
        return np.sign(amount) * (
            np.abs(change).max() if readout.kind == "gain" else np.ptp(change)
        )
    return amount


def one_move(model, shape, level, source, sigmas, rng):
    """The first alarm's leading read-out against the truth, as it is raised and later."""
    sources = shape.sample(STEADY + MOVED, rng.integers(2**32)).sources + level
    sources[STEADY:, source] += sigmas
    history, scans = history_of(model, shape.measure(sources, rng).scans, x=shape.x)
    marked = np.mean([bool(MARK.search(each)) for each in history.reasons[STEADY:]])
    monitor = Monitor(model.limits_, model.source_numbers_)
    raised = [each for each in signals(monitor, history.readings) if each.raised > STEADY]
    for when, more in (("raised", 0), ("later", FOLLOWING)):
        row = {"when": when, "marked": marked, "sigmas": sigmas, "source": source}
        if raised:
            last = min(raised[0].raised + more, len(sources))
            finding = finding_at(last, model, raised[0], history, scans)
            found, new = finding.diagnosis, level.copy()
            # So few parts lie off their process's level by chance, and the alarm is about them.
            new[source] = sources[max(found.first_sequence - 1, STEADY) : last, source].mean()
            row |= {"sentence": found.sentence, "misfit": found.misfit}
            for readout in finding.readouts[:1]:
                row |= {
                    "told": readout.amount,
                    "true": truth_of(shape, readout, level, new),
                    "kind": readout.kind,
                }
        yield row


def dents_flagged(model, shape, level):
    rng = np.random.default_rng(0)
    scans = shape.measure(shape.sample(DENTED, 1).sources + level, rng)
    places = rng.uniform(0.1, 0.9, (DENTED, 1))
    noise = (scans.scans - scans.clean).std()
    dents = DENT_DEPTH * noise * np.exp(-(((shape.x - places) / DENT_WIDTH) ** 2))
    return model.assess(scans.scans - dents).flag.mean()


def run(seed):
    shape, rng = draw_shape(seed), np.random.default_rng(seed)
    alone, rows, dents = np.eye(shape.n_sources), [], []

    def table(scans):
        return [Scan(z, shape.x) for z in scans]

    def possible(level, source, sigmas):
        ways = [way for size in range(sigmas, 0, -1) for way in rng.permutation([size, -size])]
        return next(way for way in ways if is_possible(shape, level + way * alone[source]))

    baseline = table(shape.sample(BASELINE, 2 * seed).scans)
    first = kept(f"family-{seed}", lambda: VariationModel().fit(baseline))
    usual, moved = 0 * alone[0], rng.integers(shape.n_sources)
    new_level = possible(usual, moved, NEW_LEVEL) * alone[moved]
    parts = shape.measure(shape.sample(NEW_BASELINE, 2 * seed + 1).sources + new_level, rng)
    second = kept(f"family-{seed}-moved", lambda: first.rebaseline(table(parts.scans)))
    for limits, model, level in (("first", first, usual), ("new", second, new_level)):
        for turn, sigmas in enumerate(rng.permutation(MOVES)):
            source = (moved + turn) % shape.n_sources
            found = one_move(model, shape, level, source, possible(level, source, sigmas), rng)
            rows += [row | {"seed": seed, "limits": limits} for row in found]
        dents.append(dents_flagged(model, shape, level))
    return pd.DataFrame(rows), dents


def figures(alarms, dents):
    """By measure: its target, and what one set of limits reaches."""
    # A move that raised no alarm, or was told as no movement, has neither direction nor size.
    direction = alarms.told * alarms.true > 0
    size = direction & (
        ((alarms.told / alarms.true - 1).abs() <= TOLERANCE) | np.isinf(alarms.true)
    )
    found = {}
    for when, words in (("raised", "as it is raised"), ("later", f"{FOLLOWING} parts later")):
        rows = alarms.when == when
        found[f"Direction right, {words}"] = "always", f"{direction[rows].mean():.1%}"
        found[f"Size within {TOLERANCE:.0%}, {words}"] = "95%", f"{size[rows].mean():.1%}"
    return found | {
        "Told the wrong way round": ("never", f"{(alarms.told * alarms.true < 0).mean():.1%}"),
        "Told only as a change of shape": ("", f"{(alarms.kind == 'shape').mean():.1%}"),
        "The model is said to fit no longer": ("", f"{alarms.misfit.astype(float).mean():.1%}"),
        "Moved parts given a dent or bump": ("under 2%", f"{alarms.marked.mean():.1%}"),
        "Dents flagged, against the first limits": ("90%", f"{dents:.1%}"),
    }


def sizes(seeds=REPORT_SEEDS):
    tables, dents = zip(*run_all(run, [(seed,) for seed in seeds]), strict=True)
    alarms, flagged = pd.concat(tables, ignore_index=True), np.mean(dents, axis=0)
    first, new = (
        figures(alarms[alarms.limits == limits], share / flagged[0])
        for limits, share in zip(("first", "new"), flagged, strict=True)
    )
    print_table(
        f"Moves of {MOVES[0]}σ to {MOVES[-1]}σ, {len(MOVES)} on each of {len(tables)} shapes",
        ["measure", "target", "first limits", f"after new limits, {NEW_LEVEL}σ away"],
        [[measure, *first[measure], new[measure][1]] for measure in first],
    )
