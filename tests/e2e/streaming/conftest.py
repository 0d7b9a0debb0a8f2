import pytest

from tests.integration.harness import HEIGHTS
from tests.plant import running_plant
from varisource import VariationModel


@pytest.fixture(scope="session")
def model():
    return VariationModel(2, "pca").fit(HEIGHTS[:300])


@pytest.fixture
def plant(kafka, postgres, model):
    """One partition, and the stream `bead` with a model."""
    with running_plant(kafka, postgres.new_database()) as running:
        running.add_stream("bead", model)
        yield running
