import numpy as np
import pytest
from scipy.linalg import subspace_angles

from tests.unit.models.fitted import fit, share_of_pca_error
from varisource.simulate.shapes import SHAPES


@pytest.mark.parametrize("shape", ["gasket", "oblique"])
def test_with_a_linear_activation_it_recovers_the_principal_subspace(shape):
    count = SHAPES[shape].n_sources
    model = fit("tied", SHAPES[shape].sample(400).scans, count, activation="linear")
    autoencoder = model.autoencoder_
    weights = autoencoder.encoder.layers[0].weights.numpy()
    # The basis holds the principal components of the very parts that it was trained on.
    components = autoencoder.basis.components[:count].numpy()
    assert np.degrees(subspace_angles(weights, components.T)).max() < 0.1
    np.testing.assert_allclose(weights.T @ weights, np.eye(count), atol=1e-3)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_with_a_curved_activation_it_comes_near_pca_on_one_set_of_weights(activation):
    model = fit("tied", activation=activation)
    (encoder,), (decoder,) = model.autoencoder_.encoder.layers, model.autoencoder_.decoder.layers
    np.testing.assert_array_equal(decoder.weights, encoder.weights.T)
    assert 0.95 < share_of_pca_error(model) < 1.15
