"""Flags on real screw-driving runs, with every setting at its default."""

from tests.benchmarks.harness import print_table
from tests.benchmarks.real import figures, plain_pca, row, screw_driving
from tests.benchmarks.spc.fits import kept
from varisource import VariationModel


def screws_model():
    return kept("screws", lambda: VariationModel().fit(screw_driving()[0]))


def screws():
    baseline, production, bad = screw_driving()
    model, (components, severity) = screws_model(), plain_pca(baseline, production)
    ours = model.assess(production).severity.to_numpy()
    print_table(
        f"Screw driving: {(~bad).sum():,} good and {bad.sum():,} bad runs",
        ["method", "sources", "AUC", "good runs flagged", "bad runs flagged"],
        [
            row("varisource", model.n_sources_, *figures(ours, bad)),
            row("PCA's T² + SPE on stretched curves", components, *figures(severity, bad)),
        ],
    )
