"""The methods. Adding one is a new file and one line here."""

from varisource.models.auto.autoencoder import ProjectingAutoencoder
from varisource.models.auto.fitting import fit_auto
from varisource.models.base import Method
from varisource.models.pca import Pca, fit_pca

METHODS = {
    "auto": Method(fit_auto, ProjectingAutoencoder),
    "pca": Method(fit_pca, Pca),
}
