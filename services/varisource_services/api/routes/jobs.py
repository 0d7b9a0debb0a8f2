from varisource_schemas.base import Page
from varisource_schemas.jobs import Job, JobRequest
from varisource_services.api.context import Paging, RowId, Service, StreamName
from varisource_services.api.guard import CHANGE, Actor, Editing, guarded_router, open_to
from varisource_services.store import jobs, streams
from varisource_services.training import orders

router = guarded_router("jobs")


@router.post("/streams/{stream}/jobs", status_code=202, openapi_extra=open_to(CHANGE))
def request_job(editor: Editing, stream: StreamName, request: JobRequest) -> Job:
    """Queue a training or a re-scoring."""
    return orders.submit(editor, stream, request)


@router.get("/streams/{stream}/jobs")
def list_jobs(service: Service, stream: StreamName, window: Paging) -> Page[Job]:
    with service.database.read() as connection:
        return jobs.page(connection, streams.get(connection, stream).id, window)


@router.get("/streams/{stream}/jobs/{job}")
def get_job(service: Service, stream: StreamName, job: RowId) -> Job:
    with service.database.read() as connection:
        return jobs.get(connection, streams.get(connection, stream).id, job)


@router.post("/streams/{stream}/jobs/{job}/cancel", openapi_extra=open_to(CHANGE))
def cancel_job(service: Service, stream: StreamName, job: RowId, actor: Actor) -> Job:
    """From this reply on, the job stores nothing more. What it has stored stays."""
    with service.database.write() as connection:
        return orders.cancel(connection, stream, job, actor)
