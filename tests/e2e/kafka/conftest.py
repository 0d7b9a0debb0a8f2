import pytest

from tests import migrated
from tests.integration.harness import HEIGHTS
from tests.integration.one_app import app_on
from tests.plant import running_plant
from varisource import VariationModel


@pytest.fixture(scope="session")
def model():
    return VariationModel(2, "pca").fit(HEIGHTS[:300])


@pytest.fixture
def plant(kafka, postgres, model):
    """One partition, and the stream `bead` with a model."""
    with running_plant(kafka, migrated.new_on(postgres), app_on=app_on) as running:
        running.add_stream("bead", model)
        yield running
