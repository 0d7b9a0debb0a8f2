"""An autoencoder from its saved state."""

import numpy as np

from varisource.models.auto.template_autoencoder import TemplateAutoencoder
from varisource.models.base import Autoencoder, State
from varisource.models.basis import Basis
from varisource.models.condensed import PREFIX, Condensed, Condensing
from varisource.models.relief.autoencoder import ReliefAutoencoder
from varisource.models.steering.autoencoders import Regressed, Regression, Remixed


def load_autoencoder(method: str, state: State) -> Autoencoder:
    """The method's own, within whatever steers or condenses it."""
    inner = dict(state)
    regression, remixed, condensing = (
        {name.removeprefix(prefix): inner.pop(name) for name in state if name.startswith(prefix)}
        for prefix in ("regression.", "remixed.", PREFIX)
    )
    autoencoder = _of_method(method, inner)
    if regression:
        basis = Basis.from_state(regression, np.asarray)
        fitted = Regression(basis, regression["weights"], regression["fields"])
        autoencoder = Regressed(fitted, autoencoder)
    if remixed:
        autoencoder = Remixed(autoencoder, **remixed)
    return Condensed(Condensing(**condensing), autoencoder) if condensing else autoencoder


def _of_method(method: str, state: State) -> Autoencoder:
    """The default's two templates score in NumPy, and are spared the import of PyTorch."""
    if "relief.moves" in state:
        return ReliefAutoencoder.from_state(state)
    if "template.0.moves" in state:
        return TemplateAutoencoder.from_state(state)
    from varisource.models.methods import METHODS

    return METHODS[method].load(state)
