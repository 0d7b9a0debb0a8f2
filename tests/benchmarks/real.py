"""Real screw-driving torque curves: ranking and flagging bad runs, and explaining good ones."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from tests.benchmarks.harness import SEEDS, SHARED_DATA, print_table, run_all, run_parts
from tests.benchmarks.machines import print_etcher, print_rig
from tests.benchmarks.measures import slider_distance
from varisource import VariationModel, read
from varisource_schemas.sizes import DEFAULT_FLAG_RATE

FOLDER = SHARED_DATA / "screw-driving"


def screw_driving():
    """The baseline, the production runs, and which of those the station judged bad."""
    baseline, production = (read(FOLDER / f"{name}.csv.gz") for name in ("baseline", "production"))
    verdicts = pd.read_csv(FOLDER / "verdicts.csv", dtype=str).set_index("part_id").verdict
    return baseline, production, (verdicts[[s.part_id for s in production]] != "OK").to_numpy()


def figures(severity, bad):
    flagged = severity > 1
    return roc_auc_score(bad, severity), flagged[~bad].mean(), flagged[bad].mean()


def fitted(method, n_sources, seed):
    baseline, production, bad = screw_driving()
    model = VariationModel(n_sources, method, seed).fit(baseline)
    assessed = model.assess(production)
    variance = model.recipe_.prepare(list(production)).vectors[~bad].var(axis=0).mean()
    unexplained = (assessed.residual[~bad] ** 2).mean() / variance
    detection = figures(assessed.severity.to_numpy(), bad)
    return model.n_sources_, *detection, unexplained, slider_distance(model, baseline)


def t2_and_spe(pca, curves):
    scores = pca.transform(curves)
    t2 = (scores**2 / pca.explained_variance_).sum(axis=1)
    return np.column_stack([t2, ((curves - pca.inverse_transform(scores)) ** 2).sum(axis=1)])


def plain_pca(baseline, production):
    """T² and SPE on curves stretched to one length, with limits from half of the baseline."""
    along = np.linspace(0, 1, 600)
    good, new = (
        np.array([np.interp(along, np.linspace(0, 1, len(s.z)), s.z) for s in scans])
        for scans in (baseline, production)
    )
    pca = PCA(0.95).fit(good[::2])
    limits = np.quantile(t2_and_spe(pca, good[1::2]), 1 - DEFAULT_FLAG_RATE / 2, axis=0)
    return pca.n_components_, (t2_and_spe(pca, new) / limits).max(axis=1)


def length_alone(baseline, production):
    good, new = (np.array([len(s.z) for s in scans]) for scans in (baseline, production))
    middle = np.median(good)
    return np.abs(new - middle) / np.quantile(np.abs(good - middle), 1 - DEFAULT_FLAG_RATE)


def row(name, count, auc, good_flagged, bad_flagged):
    return name, count, f"{auc:.3f}", f"{good_flagged:.2%}", f"{bad_flagged:.0%}"


def print_screws():
    baseline, production, bad = screw_driving()
    cases = [("pca", 3, 0), ("auto", 3, 0), ("pca", None, 0), *[("auto", None, s) for s in SEEDS]]
    straight, curved, pca, *autos = run_all(fitted, cases)
    counts, auc, good_flagged, bad_flagged, _, strays = np.array(autos).T
    found = "/".join(f"{count:.0f}" for count in np.unique(counts))
    components, severity = plain_pca(baseline, production)
    print_table(
        "Screw driving",
        ["method", "sources", "AUC", "good runs flagged", "bad runs flagged"],
        [
            row("`auto`, defaults", *autos[0][:4]),
            row(
                "`auto`, worst of 5 seeds", found, auc.min(), good_flagged.max(), bad_flagged.min()
            ),
            row("`pca`, defaults", *pca[:4]),
            row("plain PCA on stretched curves", components, *figures(severity, bad)),
            row("curve length alone", "", *figures(length_alone(baseline, production), bad)),
        ],
    )
    print_table(
        "Unexplained variance of unseen good runs, with three sources",
        ["`auto`", "`pca`", "ratio"],
        [[f"{curved[4]:.1%}", f"{straight[4]:.1%}", f"{curved[4] / straight[4]:.2f}"]],
    )
    print_table(
        "The sliders' farthest shape from any real run, in usual distances between neighbours",
        ["`auto`, worst of 5 seeds", "`pca`"],
        [[f"{strays.max():.1f}", f"{pca[5]:.1f}"]],
    )


def main(parts):
    run_parts({"screws": print_screws, "rig": print_rig, "etcher": print_etcher}, parts)
