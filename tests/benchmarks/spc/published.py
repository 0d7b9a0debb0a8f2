"""The charts against published worked examples and run-length tables."""

import json
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from tests.benchmarks.harness import SHARED_DATA, print_table
from varisource.spc.capability import capability
from varisource.spc.charts import (
    Cusum,
    Ewma,
    Hotelling,
    Individuals,
    JointProcess,
    Mewma,
    MovingRange,
    Process,
    State,
    XbarR,
    XbarS,
    mewma_limit,
)
from varisource.spc.charts.constants import d2
from varisource_schemas.capability import Specification

FOLDER = SHARED_DATA / "spc"
RUNS = 2000
AGREEMENT = 4  # standard errors; one of 200 sound cells lies further out once in 80 tries
STANDARD = Process.known(0, 1)
_RULES = {
    "rule_3sigma": [],
    "plus_2of3_beyond_2sigma": ["2_of_3"],
    "plus_4of5_beyond_1sigma": ["4_of_5"],
    "plus_8_same_side": ["8_on_one_side"],
}
_NOT_VALUES = {"source", "phase1"}


@dataclass(frozen=True)
class Value:
    example: str
    name: str
    published: np.ndarray
    ours: np.ndarray
    tolerance: np.ndarray

    @property
    def error(self):
        return np.abs(self.ours - self.published).max(initial=0)

    @property
    def agrees(self):
        same_shape = self.ours.shape == self.published.shape
        return same_shape and bool((np.abs(self.ours - self.published) <= self.tolerance).all())


def _table(name):
    return pd.read_csv(FOLDER / f"{name}.csv")


def _lines(trace):
    return {"center": trace.centre[-1], "lcl": trace.low[-1], "ucl": trace.high[-1]}


def _signals(*traces):
    return np.flatnonzero(np.any([trace.signals for trace in traces], axis=0)) + 1


def _examples(expected):
    """Each is its name, what it takes as given, our values, and the slack that its rounding needs.

    The slack is beyond the printed digits. qcc and NIST round d2 to three decimals, which moves
    sigma by up to 0.0005 / d2 of itself, and a limit by three times that.
    """
    rings, viscosity = _table("pistonrings"), _table("viscosity")
    diameters, values = rings.diameter[rings.trial], viscosity.viscosity[viscosity.trial]

    def slack(process, size):
        sigma = process.within * 0.0005 / d2(size)
        return {"sigma": sigma, "lcl": 3 * sigma, "ucl": 3 * sigma, "limits": 3 * sigma}

    def ewma_limits(name, process, size, readings):
        given = expected[name]
        (trace,) = Ewma(process, size, given["lam"], given["L"]).run(readings)
        limits = [[trace.low[int(at) - 1], trace.high[int(at) - 1]] for at in given["limits"]]
        return name, {"lam", "L"}, {"limits": limits}, slack(process, max(size, 2))

    process = Process.fit(diameters, 5)
    means, ranges = XbarR(process, 5).run(diameters)
    yield "pistonrings_xbar", (), _lines(means) | {"sigma": process.within}, slack(process, 5)
    yield "pistonrings_R", (), _lines(ranges), slack(process, 5)
    yield ewma_limits("pistonrings_ewma", process, 5, rings.diameter)
    process = Process.fit(diameters, 5, "deviation")
    _, deviations = XbarS(process, 5).run(diameters)
    yield "pistonrings_S", (), _lines(deviations) | {"sigma": process.within}, {}

    process = Process.fit(values)
    (trace,) = Individuals(process).run(values)
    found = _lines(trace) | {"sigma": process.within, "out_of_control_batches": _signals(trace)}
    yield "viscosity_individuals", (), found, slack(process, 2)
    yield ewma_limits("viscosity_ewma", process, 1, viscosity.viscosity)
    # qcc closes the gap, so that batches 3 and 5 give a moving range.
    process = Process.fit(values[viscosity.batch != 4])
    found = _lines(*Individuals(process).run(values)) | {"sigma": process.within}
    yield "viscosity_individuals_without_batch4", (), found, slack(process, 2)

    for name, readings, size, rate in (
        ("boiler_T2_individuals_phase1", _table("boiler"), 1, 0.001),
        ("ryan_T2_subgroups_phase1", _table("ryan_multivar")[["X1", "X2"]], 4, 1 - 0.9973**2),
    ):
        joint = JointProcess.fit(readings, size)
        (trace,) = Hotelling(joint, size, rate, of_baseline=True).run(readings)
        found = {"center": joint.centre, "cov": joint.covariance, "ucl": trace.high[0]}
        yield name, {"confidence"}, found | {"det_cov": np.linalg.det(joint.covariance)}, {}

    readings = _table("nist_imr").x
    process = Process.fit(readings)
    (trace,), (ranges,) = Individuals(process).run(readings), MovingRange(process).run(readings)
    found = {"mr_bar": ranges.centre[-1], "d2": d2(2), "signals": _signals(trace)}
    yield "nist_imr", (), _lines(trace) | found, slack(process, 2)

    given, table = expected["nist_ewma"], _table("nist_ewma")
    process = Process.known(given["target"], given["sigma"])
    (trace,) = Ewma(process, 1, given["lam"], given["L"], steady=True).run(table.x)
    found = _lines(trace) | {"signals": _signals(trace), "ewma": trace.values}
    given["ewma"] = table.expected_ewma.tolist()
    cut = {"lcl": 1e-3, "ucl": 1e-3, "ewma": 0.005}  # NIST cuts √(λ / (2 − λ)) short
    yield "nist_ewma", {"lam", "target", "sigma", "L"}, found, cut

    given, table = expected["nist_cusum"], _table("nist_cusum")
    sigma = given["sigma"]
    chart = Cusum(Process.known(given["target"], sigma), 1, given["k"] / sigma, given["h"] / sigma)
    traces = chart.run(table.x)
    found = {"first_signal": _signals(*traces)[0], "sums": [sigma * each.values for each in traces]}
    given["sums"] = [table.expected_s_hi.tolist(), table.expected_s_lo.tolist()]
    yield "nist_cusum", {"target", "sigma", "k", "h"}, found, {}


def _half_digits(published):
    """Half of each one's last digit. JSON drops trailing zeros, so two decimals count at least."""
    decimals = [len(repr(float(value)).partition(".")[2]) for value in published.flat]
    return 0.5001 * 10.0 ** -np.maximum(decimals, 2 if published.ndim else 3).reshape(
        published.shape
    )


def worked_examples():
    """Every value in expected.json, and the running values in NIST's tables."""
    expected, values = json.loads((FOLDER / "expected.json").read_text()), []
    for example, inputs, ours, slack in _examples(expected):
        for name, published in expected.pop(example).items():
            if name not in {*_NOT_VALUES, *inputs}:
                listed = list(published.values()) if isinstance(published, dict) else published
                published = np.array(listed, dtype=float)
                tolerance = _half_digits(published) + slack.get(name, 0)
                values.append(Value(example, name, published, np.array(ours[name]), tolerance))
    assert not expected, f"not reproduced: {', '.join(expected)}"
    return values


@dataclass(frozen=True)
class Cell:
    table: str
    chart: object
    shift: float
    published: float


def cells():
    def trusted(row):
        misprint = abs(row.arl_published / row.arl_recomputed - 1) > 0.01
        return row.arl_recomputed if misprint else row.arl_published

    def joint(variables):
        return JointProcess.known(np.zeros(variables), np.eye(variables))

    def rows(name):
        return _table(name).rename(columns={"lambda": "weight"}).itertuples()

    for column, rules in _RULES.items():
        chart = Individuals(STANDARD, rules)
        for row in rows("arl_shewhart_runs_rules"):
            yield Cell("Shewhart with run rules", chart, row.shift_sigma, getattr(row, column))
    for row in rows("arl_ewma_two_sided"):
        chart = Ewma(STANDARD, 1, row.weight, row.L, steady=True)
        yield Cell("EWMA", chart, row.shift_sigma, trusted(row))
    for row in rows("arl_cusum"):
        chart = Cusum(STANDARD, 1, row.k, row.h, upper_only=row.sided == "one")
        yield Cell("CUSUM", chart, row.shift_sigma, trusted(row))
    for row in rows("arl_mewma"):
        chart = Mewma(joint(row.p), 1, row.weight, row.h)
        yield Cell("MEWMA", chart, row.shift_mahalanobis, row.arl_published)
    for row in rows("limits_ewma"):
        chart = Ewma(STANDARD, 1, row.weight, row.L_published, steady=True)
        yield Cell("EWMA, at published limits", chart, 0, row.arl0)
    for row in rows("limits_mewma"):
        chart = Mewma(joint(row.p), 1, row.weight, row.h_published)
        yield Cell("MEWMA, at published limits", chart, 0, row.arl0)


def simulate(cell, runs, rng):
    """The mean run length of fresh charts, and how many standard errors it is from the table's."""
    shape = np.shape(cell.chart.process.centre)
    shift = cell.shift / np.sqrt(np.prod(shape))
    batch = int(cell.published) + 30  # only the cost hangs on this
    lengths = np.zeros(runs)
    for run in range(runs):
        state, signals = State(), ()
        while not len(signals):
            state, traces = cell.chart.advance(state, rng.normal(shift, 1, (batch, *shape)))
            signals = _signals(*traces)
            lengths[run] += signals[0] if len(signals) else batch
    return lengths.mean(), (lengths.mean() - cell.published) / (lengths.std(ddof=1) / runs**0.5)


def computed_limits():
    """Each is the chart, the published limit and ours."""
    for _, (weight, run_length, width, _) in _table("limits_ewma").iterrows():
        yield "EWMA", width, np.sqrt(mewma_limit(1, weight, run_length))
    for _, (variables, weight, run_length, limit, _) in _table("limits_mewma").iterrows():
        yield "MEWMA", limit, mewma_limit(variables, weight, run_length)


def coverage(parts, studies, rng):
    """How often the intervals of Cp, Cpk, Pp and Ppk hold the truth, and how often it warns."""
    specification, truths = Specification(quantity="area", low=-6.0, high=4.0), (10 / 6, 4 / 3) * 2
    held = []
    for _ in range(studies):
        found = capability(rng.normal(size=parts), specification)
        indices = (getattr(found.indices, name) for name in ("cp", "cpk", "pp", "ppk"))
        inside = [
            each.low <= truth <= each.high for each, truth in zip(indices, truths, strict=True)
        ]
        held.append([*inside, any(each.kind != "few_parts" for each in found.warnings)])
    return np.mean(held, axis=0)


def published():
    rng, rows = np.random.default_rng(0), []
    for example, values in groupby(worked_examples(), lambda value: value.example):
        values = list(values)
        agreeing = sum(value.published.size or 1 for value in values if value.agrees)
        count = sum(value.published.size or 1 for value in values)
        rows.append((example, f"{agreeing} of {count}", f"{max(v.error for v in values):.1g}"))
    print_table("Worked examples", ("example", "values that agree", "largest difference"), rows)

    rows = []
    for table, some in groupby(cells(), lambda cell: cell.table):
        some = list(some)
        means, errors = np.array([simulate(cell, RUNS, rng) for cell in some]).T
        ratios = means / [cell.published for cell in some] - 1
        agreeing = f"{(np.abs(errors) < AGREEMENT).sum()} of {len(some)}"
        rows.append((table, agreeing, f"{np.abs(errors).max():.1f}", f"{ratios.mean():+.1%}"))
    header = ("table", f"within {AGREEMENT} standard errors", "furthest", "mean difference")
    print_table(f"Mean run lengths, of {RUNS:,} runs a cell", header, rows)

    rows = [
        (
            chart,
            len(misses := [abs(ours - theirs) for _, theirs, ours in some]),
            f"{max(misses):.3f}",
        )
        for chart, some in groupby(computed_limits(), lambda limit: limit[0])
    ]
    print_table("Limits for a given run length", ("chart", "limits", "largest difference"), rows)

    rows = [(n, *(f"{share:.1%}" for share in coverage(n, 1000, rng))) for n in (30, 100, 1000)]
    header = ("parts", "Cp", "Cpk", "Pp", "Ppk", "false warnings")
    print_table("Coverage of the 95% intervals, in 1,000 studies", header, rows)
