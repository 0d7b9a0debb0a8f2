"""The methods. Adding one is a new file and one line here."""

from varisource.models.base import Method
from varisource.models.pca import Pca, fit_pca

METHODS = {
    "auto": Method(fit_pca, Pca),
    "pca": Method(fit_pca, Pca),
}
