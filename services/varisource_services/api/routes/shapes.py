from varisource_schemas.shapes import DecodeRequest, ScanDetail, Shape
from varisource_services.api import curves
from varisource_services.api.context import RowId, Service, StreamName
from varisource_services.api.filters import ChosenModel, stream_with
from varisource_services.api.guard import VIEW, guarded_router, open_to
from varisource_services.errors import ConflictError
from varisource_services.store import parts, scans

router = guarded_router("shapes")


@router.get("/streams/{stream}/scans/{sequence}")
def get_scan(
    service: Service, stream: StreamName, sequence: RowId, model: ChosenModel = None
) -> ScanDetail:
    """A scan's readings, and its reconstruction and residual under the model it is shown with."""
    with service.database.read() as connection:
        state = stream_with(connection, stream, model)
        stored = parts.get_scan(connection, state, sequence, model)
        scores = parts.scores_of(connection, state, sequence)
        scan = scans.load(connection, state.id, sequence, sequence)[sequence]
    model = model or stored.model
    prepared = curves.prepared_scan(service.ingestor.scorer(model), scan, scores) if model else None
    raw = curves.raw_curve(scan, state.settings)
    return ScanDetail(**dict(stored), scores=scores, raw=raw, prepared=prepared)


@router.post("/streams/{stream}/decode", openapi_extra=open_to(VIEW))
def decode_coordinates(
    service: Service, stream: StreamName, request: DecodeRequest, model: ChosenModel = None
) -> Shape:
    """The shape of a part at these coordinates, under the active model. Nothing is stored."""
    with service.database.read() as connection:
        state = stream_with(connection, stream, model)
    model = model or state.active_model
    if model is None:
        raise ConflictError(f"Stream {stream!r} has no active model yet. Wait for its training.")
    return curves.decoded_shape(service.ingestor.scorer(model), request.coordinates or ())
