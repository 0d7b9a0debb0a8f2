"""Real trainer processes on PostgreSQL."""

import logging
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
from sqlalchemy import func, insert, select
from starlette.testclient import TestClient

from tests.e2e.processes import environment, eventually
from tests.integration.harness import HEIGHTS, PATH, TOKEN, Bead, column, messages
from tests.integration.trainers import an_hour_passes, audit_log, rows, scored_by
from varisource import VariationModel
from varisource_services.runtime.application import create_app
from varisource_services.settings import Settings
from varisource_services.store import tables
from varisource_services.store.database import Database
from varisource_services.training.backlog import CHUNK_SCANS

SCANS = 1000


@contextmanager
def trainer(url):
    command = [
        sys.executable,
        "-m",
        "varisource_services.runtime.trainer_process",
        str(logging.WARNING),
    ]
    settings = environment(database_url=url)
    with subprocess.Popen(command, env=settings, stdin=subprocess.PIPE) as process:
        yield process  # it ends when its standard input closes


@contextmanager
def held_up_at(database, sequence):
    """Storing this scan's score must wait. Yields a test of whether anyone does."""
    with database.write() as connection:
        row = {"stream_id": 1, "sequence": sequence, "model_id": 1}
        connection.execute(insert(tables.scores).values(**row, severity=0, flag=False, reason=""))
        holder = connection.scalar(select(func.pg_backend_pid()))
        waiters = f"SELECT 1 FROM pg_locks WHERE {holder} = ANY(pg_blocking_pids(pid))"
        yield lambda: connection.exec_driver_sql(waiters).first()
        connection.rollback()


def test_a_job_whose_trainer_is_killed_is_finished_by_another(postgres):
    url = postgres.new_database()
    with closing(Database.from_settings(Settings(database_url=url))) as database:
        database.migrate()
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with TestClient(create_app(database, TOKEN), headers=headers) as http:
            bead = Bead(http, database)
            bead.set_up()
            bead.send(messages(0, SCANS))

            with held_up_at(database, CHUNK_SCANS + 1) as is_waiting, trainer(url) as first:
                eventually(lambda: is_waiting() or first.poll() is not None)
                first.kill()  # in the midst of its second chunk's transaction
            [job] = bead.items("/jobs")
            assert (job["state"], bead.get()["active_model"]) == ("running", None)
            assert len(scored_by(database, job["model"])) == CHUNK_SCANS

            with trainer(url):
                for left in ("running", "overdue"):  # spare the wait for the lease and its grace
                    an_hour_passes(bead)
                    eventually(lambda left=left: rows(database, tables.jobs)[0]["state"] != left)
                eventually(lambda: bead.get()["training"]["state"] != "running")

            assert column(bead.items("/jobs"), "state") == ["done"]
            assert column(bead.items("/models"), "id") == [job["model"]]
            assert column(rows(database, tables.models), "scored") == [SCANS]
            model = VariationModel.from_bytes(
                http.get(f"{PATH}/models/{job['model']}/file").content
            )
            stored = column(bead.items("/parts", limit=SCANS), "coordinates")
            np.testing.assert_allclose(stored, model.transform(HEIGHTS[:SCANS]), atol=1e-12)
            assert column(audit_log(database), "action").count("model.promoted") == 1
