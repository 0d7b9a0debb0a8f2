"""Made-up statistics of parts, with two sources."""

from types import SimpleNamespace

import numpy as np
from scipy.signal import lfilter

from varisource.calibration.in_control import InControl
from varisource.scoring.readings import Readings
from varisource.spc.watch.monitor import Monitor, MonitorState
from varisource_schemas.diagnoses import DEFAULT_BUDGET


def good(parts, seed, autocorrelation=0.0):
    white = np.random.default_rng(seed).normal(size=(parts, 4))
    z = lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], white, axis=0)
    residual, local = np.exp(z[:, 2:] * [0.08, 0.2]).T
    return Readings(np.arange(1, parts + 1), z[:, :2].copy(), residual, local, np.zeros(parts))


def monitor_of(baseline, budget=DEFAULT_BUDGET):
    limits = SimpleNamespace(
        reference=InControl.fit(baseline), missing=0.05, residual=1.3, accepted=[], arrays=b""
    )
    return Monitor(limits, [1, 2], budget)


def raised(monitor, readings):
    changes = monitor.advance(MonitorState(), readings)[1]
    return [change.signal for change in changes if change.kind == "raised"]
