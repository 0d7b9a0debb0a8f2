"""The methods. Adding one is a new file and one line here."""

from varisource.models.alternating import fit_alternating
from varisource.models.auto.autoencoder import ProjectingAutoencoder
from varisource.models.auto.fitting import fit_auto
from varisource.models.base import Method
from varisource.models.deep import fit_deep
from varisource.models.manifold import Manifold, fit_manifold
from varisource.models.network import NetworkAutoencoder
from varisource.models.nlpca import fit_nlpca
from varisource.models.pca import Pca, fit_pca
from varisource.models.regularized import fit_regularized
from varisource.models.reindexed_pca import ReindexedPca, fit_reindexed_pca
from varisource.models.tied import fit_tied

METHODS = {
    "auto": Method(fit_auto, ProjectingAutoencoder),
    "pca": Method(fit_pca, Pca),
    "reindexed-pca": Method(fit_reindexed_pca, ReindexedPca),
    "tied": Method(fit_tied, NetworkAutoencoder),
    "nlpca": Method(fit_nlpca, NetworkAutoencoder),
    "deep": Method(fit_deep, NetworkAutoencoder),
    "manifold": Method(fit_manifold, Manifold),
    "alternating": Method(fit_alternating, NetworkAutoencoder),
    "regularized": Method(fit_regularized, NetworkAutoencoder),
}
