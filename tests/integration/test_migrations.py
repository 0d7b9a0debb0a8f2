import gzip
from contextlib import closing
from pathlib import Path

import numpy as np
from starlette.testclient import TestClient

from tests.integration.harness import HEIGHTS, PATH, TOKEN, Bead, column, message
from varisource import VariationModel
from varisource_services.api.app import create_app
from varisource_services.settings import Settings
from varisource_services.store.database import Database

# The stream `bead` with a model of its first 30 scans, one scan more, and a rejection.
FIRST_REVISION = Path(__file__).with_name("revision_0001.db.gz")


def test_a_database_of_the_first_revision_opens_whole_and_goes_on(tmp_path):
    (tmp_path / "varisource.db").write_bytes(gzip.decompress(FIRST_REVISION.read_bytes()))
    with closing(Database.from_settings(Settings(data_dir=tmp_path, database_url=None))) as old:
        old.migrate()
        http = TestClient(create_app(old, TOKEN), headers={"Authorization": f"Bearer {TOKEN}"})
        bead = Bead(http, old)
        assert column(bead.send([message(30), message(31)]), "status") == ["duplicate", "scored"]

        [version] = bead.items("/models")
        assert len(bead.items("/models/1/baseline")) == version["baseline_parts"] == 30
        model = VariationModel.from_bytes(http.get(f"{PATH}/models/1/file").content)
        parts = bead.items("/parts")
        expected = model.transform(HEIGHTS[:32])
        np.testing.assert_allclose(column(parts, "coordinates"), expected, atol=1e-9)
        assert parts[0]["tags"] == {"lot": "A"}
        assert column(bead.items("/rejections"), "payload") == ["42"]
        assert column(bead.items("/jobs"), "state") == ["done"]
