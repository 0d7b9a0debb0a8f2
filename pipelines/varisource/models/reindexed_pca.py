"""PCA on profiles reindexed by arc length: Howard (2016), section 3.4."""

from dataclasses import dataclass
from typing import Self

from varisource.errors import FitError
from varisource.models.base import Autoencoder, Fit, State, Training
from varisource.models.basis import Basis, fill_dropouts
from varisource.models.compute import to_array, to_tensor
from varisource.models.held_out import fit_with_refits
from varisource.models.options import Options
from varisource.models.pca import Pca
from varisource.models.principal_components import fit_basis
from varisource.numerics.batching import WIDE_FEATURES
from varisource.prepare.profiles.reindexing import Reindexing, height_range, require_points
from varisource.scans import Array

_FILLER = "filler."


@dataclass(frozen=True)
class ReindexedPca(Autoencoder):
    """Unlike `pca` after the recipe's step, it takes its residual at the scan's own positions."""

    filler: Basis  # of the scans as measured: arc length can't be taken across a dropout
    reindexing: Reindexing
    pca: Pca

    def encode(self, vectors: Array) -> Array:
        filled = to_array(fill_dropouts(self.filler, vectors))
        return self.pca.encode(self.reindexing.forward(filled))

    def decode(self, codes: Array) -> Array:
        return self.reindexing.backward(self.pca.decode(codes))

    def state(self) -> State:
        return {
            **{_FILLER + name: values for name, values in self.filler.state().items()},
            "x": self.reindexing.x,
            "height_range": self.reindexing.height_range,
            **self.pca.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        filler = {k.removeprefix(_FILLER): v for k, v in state.items() if k.startswith(_FILLER)}
        reindexing = Reindexing(state["x"], state["height_range"])
        return cls(Basis.from_state(filler, to_tensor), reindexing, Pca.from_state(state))


def fit_reindexed_pca(vectors: Array, training: Training) -> Fit:
    Options.read(training.options)
    if not len(training.x) or training.channels:
        raise FitError(f"reindexed-pca is for single profiles of up to {WIDE_FEATURES:,} points.")
    require_points(len(training.x))
    if vectors.shape[1] > len(training.x) + 1:
        raise FitError(
            "The recipe has reindexed these scans already. Use the method pca with it, "
            "or reindexed-pca without."
        )
    return fit_with_refits(_fit_on, vectors, training)


def _fit_on(vectors: Array, count: int, training: Training) -> ReindexedPca:
    filler, filled = fit_basis(to_tensor(vectors, training.device), training.rng)
    complete = to_array(filled)
    reindexing = Reindexing(training.x, height_range(complete[:, : len(training.x)]))
    reindexed = to_tensor(reindexing.forward(complete), training.device)
    pca = Pca(fit_basis(reindexed, training.rng, count)[0].first(count))
    return ReindexedPca.from_state(ReindexedPca(filler, reindexing, pca).state())
