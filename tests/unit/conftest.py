import pickle

import pytest

from varisource import Scan, VariationModel
from varisource.simulate.shapes import SHAPES


@pytest.fixture(scope="session")
def gasket_model(tmp_path_factory, worker_id):
    """The default method on 3,000 gaskets, with x from 0 to 1 mm."""
    own = tmp_path_factory.getbasetemp()
    kept = (own if worker_id == "master" else own.parent) / "gasket.pickle"  # for a run's workers
    if kept.exists():
        return pickle.loads(kept.read_bytes())
    shape = SHAPES["gasket"]
    model = VariationModel(unit="mm").fit([Scan(z, shape.x) for z in shape.sample(3000).scans])
    (partial := own / "gasket.partial").write_bytes(pickle.dumps(model))
    partial.replace(kept)
    return model


@pytest.fixture(scope="session")
def gaskets():
    return SHAPES["gasket"].sample(3000, seed=1)
