import json
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from sqlalchemy import literal_column
from starlette.testclient import TestClient

from tests.integration.harness import TOKEN, Bead, column, message
from tests.integration.trainers import rows
from varisource_services.backup import restoring
from varisource_services.runtime.application import create_app
from varisource_services.settings import Settings
from varisource_services.store import backups, revisions, tables
from varisource_services.store.database import Database

RELEASE = Path(__file__).parents[2] / "releases" / "0.1.0"


@pytest.mark.parametrize("on_server", [False, True], ids=["sqlite", "postgresql"])
def test_invented_times_go_and_corrections_stay(on_server, request, tmp_path, monkeypatch):
    """The release's backup is given what 0.1.0 made of undated scans and of a corrected tag."""
    upgrade = revisions.upgrade

    def as_0_1_0_left_it(connection, revision="head"):
        if revision == "head":
            old = backups.tables_at(connection, "0007")
            scans, outbox = old["scans"], old["outbox"]
            for n in range(1, 31):
                invented = datetime(1970, 1, 1, 23 - n % 24, n, 7, 123)
                one = scans.update().filter_by(stream_id=1, sequence=n)
                connection.execute(one.values(measured_at=invented))
            detail = {"part_id": "p0", "tags": {"mould": "B"}, "before": {"mould": "A"}}
            entry = {"at": invented, "actor": "ada", "action": "part.tagged", "stream": "bead"}
            as_json = literal_column(f"'{json.dumps(detail)}'")
            connection.execute(old["audit"].insert().values(**entry, detail=as_json))
            connection.execute(outbox.delete())
            spans = [{"first_sequence": n, "last_sequence": n} for n in (1, 2, 3, 5)]
            connection.execute(outbox.insert().values(stream_id=1, model_id=1), spans)
        upgrade(connection, revision)

    monkeypatch.setattr(revisions, "upgrade", as_0_1_0_left_it)
    url = request.getfixturevalue("postgres").new_database() if on_server else None
    settings = Settings(data_dir=tmp_path, database_url=url, blob_url=str(tmp_path / "blobs"))
    with closing(Database.from_settings(settings)) as database:
        restoring.restore(database, restoring.examine(RELEASE / "backup.tar"), "tester")
        http = TestClient(create_app(database, TOKEN), headers={"Authorization": f"Bearer {TOKEN}"})
        bead = Bead(http, database)
        times = column(bead.items("/parts", limit=31), "measured_at")
        assert times[:30] == [None] * 30 and times[30]
        z = bead.get("/scans/1")["raw"]["z"]
        for time in None, "1970-01-01T22:01:07Z":
            [outcome] = bead.send([message(0, z=z, measured_at=time, tags={"mould": "A"})])
            assert (outcome["status"], outcome["retagged"]) == ("duplicate", False)
        assert sorted(column(rows(database, tables.outbox), "last_sequence")) == [3, 5]
