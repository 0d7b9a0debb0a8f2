from varisource_schemas.shapes import AnyShape, DecodeRequest, ReferenceSurface, ScanDetail
from varisource_services.api.context import RowId, Service, StreamName
from varisource_services.api.downloads import Download, a_file
from varisource_services.api.filters import ChosenModel
from varisource_services.api.guard import VIEW, guarded_router, open_to
from varisource_services.shapes import curves, stored, surfaces

router = guarded_router("shapes")


@router.get("/streams/{stream}/scans/{sequence}")
def get_scan(
    service: Service, stream: StreamName, sequence: RowId, model: ChosenModel = None
) -> ScanDetail:
    """A scan's readings, and its reconstruction and residual under the model it is shown with."""
    return stored.detail(service.database, service.scorers, stream, sequence, model)


@router.get("/streams/{stream}/scans/{sequence}/message", responses=a_file())
def download_scan(service: Service, stream: StreamName, sequence: RowId) -> Download:
    """A scan's readings, as a message in the binary form."""
    return Download(stored.message(service.database, stream, sequence), f"{stream}-{sequence}.vsb")


@router.get("/streams/{stream}/models/{model}/surface")
def get_surface(service: Service, stream: StreamName, model: RowId) -> ReferenceSurface:
    """The samples that a model's deviations belong to. They never change, so fetch them once."""
    return surfaces.reference_surface(service.scorer(stream, model))


@router.post("/streams/{stream}/decode", openapi_extra=open_to(VIEW))
def decode_coordinates(
    service: Service, stream: StreamName, request: DecodeRequest, model: ChosenModel = None
) -> AnyShape:
    """The shape of a part at these coordinates, under the active model. Nothing is stored."""
    return curves.decoded_shape(service.scorer(stream, model), request.coordinates or ())
