"""The methods. Adding one is a new file and one line here."""

from varisource.models.alternating import fit_alternating
from varisource.models.base import Method
from varisource.models.deep import fit_deep
from varisource.models.default import fit_default, load_default
from varisource.models.manifold import Manifold, fit_manifold
from varisource.models.network import NetworkAutoencoder
from varisource.models.nlpca import fit_nlpca
from varisource.models.pca import Pca, fit_pca
from varisource.models.regularized import fit_regularized
from varisource.models.reindexed_pca import ReindexedPca, fit_reindexed_pca
from varisource.models.tied import fit_tied

METHODS = {
    "auto": Method(fit_default, load_default),
    "pca": Method(fit_pca, Pca.from_state),
    "reindexed-pca": Method(fit_reindexed_pca, ReindexedPca.from_state),
    "tied": Method(fit_tied, NetworkAutoencoder.from_state),
    "nlpca": Method(fit_nlpca, NetworkAutoencoder.from_state),
    "deep": Method(fit_deep, NetworkAutoencoder.from_state),
    "manifold": Method(fit_manifold, Manifold.from_state),
    "alternating": Method(fit_alternating, NetworkAutoencoder.from_state),
    "regularized": Method(fit_regularized, NetworkAutoencoder.from_state),
}
