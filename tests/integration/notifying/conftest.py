from contextlib import closing

import pytest

from tests.integration.receivers import Receiver
from tests.integration.told import Plant


@pytest.fixture
def plant(bead):
    with closing(Receiver()) as receiver:
        yield Plant(bead, receiver)
