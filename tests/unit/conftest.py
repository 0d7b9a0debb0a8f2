import pytest

from varisource import Scan, VariationModel
from varisource.simulate.shapes import SHAPES


@pytest.fixture(scope="session")
def gasket_model():
    """The default method on 3,000 gaskets, with x from 0 to 1 mm."""
    shape = SHAPES["gasket"]
    return VariationModel(unit="mm").fit([Scan(z, shape.x) for z in shape.sample(3000).scans])


@pytest.fixture(scope="session")
def gaskets():
    return SHAPES["gasket"].sample(3000, seed=1)
