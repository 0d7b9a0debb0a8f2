"""Ordering what trainers do, and when they die."""

from datetime import timedelta

from sqlalchemy import select, update

from tests.integration.harness import PATH, column
from varisource_services.store import tables


class Killed(BaseException):
    """Ends a trainer with no chance to record anything."""


def kill():
    raise Killed


def after(monkeypatch, owner, name, action, nth=1):
    """Run `action` once, just after the nth call of a function."""
    original, calls = getattr(owner, name), []

    def wrapper(*args, **kwargs):
        result = original(*args, **kwargs)
        calls.append(name)
        if len(calls) == nth:
            action()
        return result

    monkeypatch.setattr(owner, name, wrapper)


def an_hour_passes(stream):
    """For leases and retries. They follow the database's clock, so this moves their times."""
    with stream.database.write() as connection:
        for job in connection.execute(select(tables.jobs).with_for_update()).all():
            its_row = update(tables.jobs).where(tables.jobs.c.id == job.id)
            connection.execute(its_row.values(due_at=job.due_at - timedelta(hours=1)))


def take_over(stream):
    """Let the lease run out, and then its grace."""
    an_hour_passes(stream)
    assert not stream.train()
    an_hour_passes(stream)
    return stream.train()


def post(stream, path, **body):
    return stream.http.post(PATH + path, json=body or None).raise_for_status().json()


def run_job(stream, kind, **request):
    """The job, once a trainer has done it."""
    job = post(stream, "/jobs", kind=kind, **request)
    assert stream.train()
    job = stream.get(f"/jobs/{job['id']}")
    assert job["state"] == "done", job
    return job


def retrain(stream, **request):
    """The new version's id."""
    return run_job(stream, "training", **request)["model"]


def rows(database, table):
    with database.read() as connection:
        query = select(table).order_by(*table.primary_key)
        return [dict(row) for row in connection.execute(query).mappings()]


def audit_log(database):
    return rows(database, tables.audit)


def scored_by(database, model):
    return [row["sequence"] for row in rows(database, tables.scores) if row["model_id"] == model]


def shown_models(stream):
    return column(stream.items("/parts", limit=1000), "model")


def assert_all_scored(stream, count):
    assert (stream.get()["scans"], stream.get()["scored"]) == (count, count)
    assert shown_models(stream) == [stream.get()["active_model"]] * count
