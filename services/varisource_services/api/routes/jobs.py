from varisource_schemas.base import Page
from varisource_schemas.jobs import Job, JobRequest
from varisource_services.api.context import Paging, RowId, Service, StreamName
from varisource_services.api.guard import CHANGE, Actor, Editing, guarded_router, open_to
from varisource_services.store import jobs, streams
from varisource_services.training import orders

router = guarded_router("jobs")


@router.post("/streams/{stream}/jobs", status_code=202, openapi_extra=open_to(CHANGE))
def request_job(editor: Editing, stream: StreamName, request: JobRequest) -> Job:
    """Queue a training or a re-scoring.

    A stream may have 20 open jobs, and one that fails is not tried again. A training needs 30 to
    100,000 scans that still have their readings. Their tags and flags are read again when it
    starts.
    """
    return orders.submit(editor, stream, request)


@router.get("/streams/{stream}/jobs")
def list_jobs(service: Service, stream: StreamName, window: Paging) -> Page[Job]:
    """List jobs."""
    with service.database.read() as connection:
        return jobs.page(connection, streams.get(connection, stream).id, window)


@router.get("/streams/{stream}/jobs/{job}")
def get_job(service: Service, stream: StreamName, job: RowId) -> Job:
    """Get a job's progress."""
    with service.database.read() as connection:
        return jobs.get(connection, streams.get(connection, stream).id, job)


@router.post("/streams/{stream}/jobs/{job}/cancel", openapi_extra=open_to(CHANGE))
def cancel_job(service: Service, stream: StreamName, job: RowId, actor: Actor) -> Job:
    """Cancel a job.

    From this reply on, the job stores nothing more. What it has stored stays. If it was the first
    model's, the stream waits for a change of its settings or for a promotion.
    """
    with service.database.write() as connection:
        return orders.cancel(connection, stream, job, actor)
