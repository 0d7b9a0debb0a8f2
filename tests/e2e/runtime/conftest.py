import pytest

from tests.e2e.processes import serve
from tests.integration.harness import TOKEN


@pytest.fixture(scope="module")
def service_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="module")
def service(service_folder):
    """Shared by a file, since it takes seconds to start. Each test uses a stream of its own."""
    database_url = f"sqlite:///{service_folder}/elsewhere.db"
    with serve(service_folder, admin_token=TOKEN, database_url=database_url) as running:
        yield running
