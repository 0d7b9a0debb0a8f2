from varisource_schemas.base import Page
from varisource_schemas.exploring import SourceMove, SurfaceDrawing, Sweep, ViewPicture
from varisource_schemas.shapes import DecodeRequest
from varisource_services.api.context import Context, RowId, Service, StreamName
from varisource_services.api.guard import VIEW, guarded_router, open_to
from varisource_services.api.routes.sources import SourceNumber
from varisource_services.scoring import Scorer
from varisource_services.shapes import drawing
from varisource_services.store import parts, raw, streams
from varisource_services.store.raw import in_memory

router = guarded_router("sources")


@router.get("/streams/{stream}/models/{model}/sources/{number}/sweep")
def get_sweep(service: Service, stream: StreamName, model: RowId, number: SourceNumber) -> Sweep:
    """Frames for a slider. They never change, so fetch them once."""
    return drawing.sweep(_scorer(service, stream, model), number)


@router.post("/streams/{stream}/models/{model}/moves", openapi_extra=open_to(VIEW))
def describe_moves(
    service: Service, stream: StreamName, model: RowId, request: DecodeRequest
) -> Page[SourceMove]:
    """What each coordinate that is not typical does to a part, in words. Nothing is stored."""
    return Page(items=drawing.moves(_scorer(service, stream, model), request.coordinates or ()))


@router.get("/streams/{stream}/models/{model}/drawing")
def get_drawing(service: Service, stream: StreamName, model: RowId) -> SurfaceDrawing:
    """A mesh and a plan on which to draw a surface's deviations. They never change."""
    return drawing.surface_drawing(_scorer(service, stream, model))


@router.get("/streams/{stream}/scans/{sequence}/pictures")
def list_pictures(service: Service, stream: StreamName, sequence: RowId) -> Page[ViewPicture]:
    """Each view of a surface as it was sent, all on one page. A profile has none."""
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        parts.get_scan(connection, state, sequence, None)
        scan = raw.load_one(service.database, connection, state, sequence)
    views = in_memory(scan).views
    return Page(items=[drawing.view_picture(view, state.settings.unit) for view in views])


def _scorer(service: Context, stream: str, model: int) -> Scorer:
    with service.database.read() as connection:
        streams.get_with(connection, stream, model)
    return service.scorers(model)
