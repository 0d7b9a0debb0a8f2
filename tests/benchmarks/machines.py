"""Real machines with several sensors: a hydraulic rig's known causes, and an etcher's faults."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.benchmarks.harness import SHARED_DATA, print_table, run_all
from varisource import VariationModel, read
from varisource.readers import ReadOptions

CAUSES = ["cooler", "valve", "pump_leak", "accumulator"]
SENSORS = ["EPS1", "FS1", "FS2", "PS1", "PS2", "PS3", "TS1", "VS1"]
WAFERS = SHARED_DATA / "etch" / "wafers.csv.gz"
SPLITS = range(20, 25)
FLAG_RATE = 0.04
FOLDS = 5


def rig(split):
    """The cycles of half the runs; those of the others, without tags; and their causes."""
    cycles = np.array(list(read(SHARED_DATA / "hydraulic", ReadOptions(channels=SENSORS))))
    causes = pd.DataFrame([cycle.tags for cycle in cycles])[CAUSES].astype(float)
    runs = causes.diff().any(axis=1).cumsum()
    seen = np.random.default_rng(split).permutation(runs.max() + 1)[runs] % 2 == 0
    unseen = [replace(cycle, tags={}) for cycle in cycles[~seen]]
    return list(cycles[seen]), unseen, causes[~seen].to_numpy()


def one_to_one(readings, causes):
    """Each cause's correlation with a column of `readings` that no other cause has."""
    count = causes.shape[1]
    agreement = np.abs(np.corrcoef(causes.T, readings.T)[:count, count:])
    return agreement[linear_sum_assignment(agreement, maximize=True)]


def read_the_rig(split):
    seen, unseen, causes = rig(split)
    known, new = (
        np.array([np.hstack([c.channels[n].z for n in SENSORS]) for c in some])
        for some in (seen, unseen)
    )
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1, 1e4, 9), alpha_per_target=True))
    readings = (
        VariationModel().fit(seen).transform(unseen),
        VariationModel(8, causes=[]).fit(seen).transform(unseen),
        make_pipeline(StandardScaler(), PCA(8)).fit(known).transform(new),
        ridge.fit(known, [[c.tags[n] for n in CAUSES] for c in seen]).predict(new),
    )
    return [one_to_one(each, causes) for each in readings]


def print_rig():
    found = np.array(run_all(read_the_rig, zip(SPLITS)))
    names = (
        "`auto`, defaults",
        "`auto` without tags, 8 sources",
        "PCA, 8 components",
        "ridge regression",
    )
    cells = np.char.mod("%.2f", np.median(found, axis=0)) + np.char.mod(
        " (%.2f)", found.min(axis=0)
    )
    print_table(
        f"Hydraulic rig: the median of {len(SPLITS)} splits, and the worst",
        ["method", *CAUSES],
        [[name, *row] for name, row in zip(names, cells, strict=True)],
    )


def etcher():
    """The good wafers and the faulty ones. Their fault is the answer, so no model is told it."""
    signals = list(pd.read_csv(WAFERS, nrows=0).columns[5:])
    wafers = read(WAFERS, ReadOptions(channels=signals, x_column="time"))
    blind = [replace(each, tags={"campaign": each.tags["campaign"]}) for each in wafers]
    return (
        [b for b, each in zip(blind, wafers, strict=True) if (each.tags["fault"] == "good") == good]
        for good in (True, False)
    )


def by_the_model(method, seed):
    def judge(good, new):
        assessed = VariationModel(None, method, seed, flag_rate=FLAG_RATE).fit(good).assess(new)
        assert assessed.reason[assessed.flag].str.contains("channel").all()
        return assessed.flag.to_numpy()

    return judge


def by_step_means(good, new):
    """The largest z-score of a signal's mean in a step, about its campaign's mean."""
    table = pd.read_csv(WAFERS).drop(columns=["fault", "time"])
    means = table.drop(columns="campaign").groupby(["part_id", "step"]).mean().unstack()
    campaigns = table.groupby("part_id").campaign.first()

    def largest(known, judged):
        centres = means.loc[known].groupby(campaigns).mean()
        offsets = means - centres.loc[campaigns].to_numpy()
        return (offsets.loc[judged] / offsets.loc[known].std()).abs().max(axis=1).to_numpy()

    ids = np.array([each.part_id for each in good])
    held_out = [largest(np.delete(ids, n), ids[[n]])[0] for n in range(len(ids))]
    return largest(ids, [each.part_id for each in new]) > np.quantile(held_out, 1 - FLAG_RATE)


def watch_the_etcher(method, seed, fold):
    """How many faulty wafers are flagged, or how many of a fold of good ones that is held out."""
    good, faulty = etcher()
    judge = by_the_model(method, seed) if method else by_step_means
    if fold is None:
        return judge(good, faulty).sum()
    return judge([w for n, w in enumerate(good) if n % FOLDS != fold], good[fold::FOLDS]).sum()


def print_etcher():
    rows, count = [], len(next(etcher()))
    for name, method in (("`auto`", "auto"), ("`pca`", "pca"), ("z-scores of step means", None)):
        cases = [(method, seed, None) for seed in range(5 if method == "auto" else 1)]
        cases += [(method, 0, fold) for fold in range(FOLDS)]
        found = run_all(watch_the_etcher, cases)
        caught, false = found[:-FOLDS], sum(found[-FOLDS:])
        others = f" ({min(caught)} to {max(caught)} over five seeds)" * (len(caught) > 1)
        rows.append([name, f"{caught[0]}{others}", f"{false} of {count}"])
    print_table(
        f"Etcher, at a flag rate of {FLAG_RATE:.0%}",
        ["method", "of 20 faulty wafers, flagged", "held-out good wafers flagged"],
        rows,
    )
