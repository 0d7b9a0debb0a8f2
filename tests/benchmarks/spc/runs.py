"""Simulated production, and what the monitor and the diagnosis make of it."""

import numpy as np
from scipy.signal import lfilter

from varisource import Scan
from varisource.simulate.shapes import NORMAL_SIGMA
from varisource.spc.causes.diagnosis import diagnose
from varisource.spc.causes.history import History
from varisource.spc.watch.monitor import MonitorState


def good_sources(shape, parts, rng, autocorrelation=0.0):
    white = rng.normal(0, NORMAL_SIGMA, (parts + 100, shape.n_sources))
    return lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], white, axis=0)[100:]


def history_of(model, table, tags=None, x=None):
    tags = tags or [{}] * len(table)
    scans = [Scan(z, x, tags=of_part) for z, of_part in zip(table, tags, strict=True)]
    return History.of(scans, model.assess(scans)), scans


def signals(monitor, readings):
    changes = monitor.advance(MonitorState(), readings)[1]
    return [change.signal for change in changes if change.kind == "raised"]


def finding_at(last, model, signal, history, scans):
    """As it stands once `last` parts have arrived."""

    def load(numbers):
        return [scans[number - 1] for number in numbers]

    return diagnose(model, signal, history[:last], load)


def unrelated_tags(count, rng):
    """One of each kind: in turn, at random, in runs, a noisy wandering number and a daily one."""
    rows = np.arange(count) + rng.integers(10_000)
    columns = {
        "spindle": rows % 6,
        "supplier": rng.choice(list("ABC"), count),
        "lot": np.char.add("L", (rng.random(count) < 1 / 150).cumsum().astype(str)),
        "oven": 180 + 0.1 * rng.normal(size=count).cumsum() + rng.normal(0, 0.3, count),
        "humidity": 45 + 8 * np.sin(rows / 200) + rng.normal(0, 1, count),
    }
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, of_part, strict=True)) for of_part in values]
