import pytest

from tests.e2e.bridge.plant import Plant


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    plant = Plant(tmp_path_factory.mktemp("service"))
    yield plant
    plant.stop()


@pytest.fixture(scope="module")
def trained(plant):
    return plant.trained_stream()
