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
    """Get a scan's readings and residual.

    The reconstruction is by the model that the scan is shown with. With `model`, that model
    reconstructs it, even if it has stored no score for it.
    """
    return stored.detail(service.database, service.scorers, stream, sequence, model)


@router.get("/streams/{stream}/scans/{sequence}/message", responses=a_file())
def download_scan(service: Service, stream: StreamName, sequence: RowId) -> Download:
    """Download a scan as a binary message."""
    return Download(stored.message(service.database, stream, sequence), f"{stream}-{sequence}.vsb")


@router.get("/streams/{stream}/models/{model}/surface")
def get_surface(service: Service, stream: StreamName, model: RowId) -> ReferenceSurface:
    """Get a surface model's sample points.

    The model's deviations are measured from them. They never change, so fetch them once.
    """
    return surfaces.reference_surface(service.scorer(stream, model))


@router.post("/streams/{stream}/decode", openapi_extra=open_to(VIEW))
def decode_coordinates(
    service: Service, stream: StreamName, request: DecodeRequest, model: ChosenModel = None
) -> AnyShape:
    """Get the shape at given coordinates.

    `{}` gives the typical part. Beyond a source's `span` the shape is extrapolated. Moving a source
    that the model doesn't have gets 422, and a stream with no model 409. Nothing is stored.
    """
    return curves.decoded_shape(service.scorer(stream, model), request.coordinates or ())
