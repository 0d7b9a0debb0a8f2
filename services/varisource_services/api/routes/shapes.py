from varisource_schemas.shapes import DecodeRequest, ReferenceSurface, ScanDetail, Shape, Surface
from varisource_schemas.wire import OutgoingScan, encode_binary
from varisource_services.api.context import RowId, Service, StreamName
from varisource_services.api.downloads import Download
from varisource_services.api.filters import ChosenModel
from varisource_services.api.guard import VIEW, guarded_router, open_to
from varisource_services.errors import ConflictError, RemovedScanError
from varisource_services.shapes import curves, surfaces
from varisource_services.store import models, parts, raw, streams
from varisource_services.store.raw import in_memory, read_message

router = guarded_router("shapes")


@router.get("/streams/{stream}/scans/{sequence}")
def get_scan(
    service: Service, stream: StreamName, sequence: RowId, model: ChosenModel = None
) -> ScanDetail:
    """A scan's readings, and its reconstruction and residual under the model it is shown with."""
    with service.database.read() as connection:
        state = streams.get_with(connection, stream, model)
        stored = parts.get_scan(connection, state, sequence, model)
        scores = parts.scores_of(connection, state, sequence)
        scan = raw.load(service.database, connection, state, [sequence]).get(sequence)
    if scan is None:
        why = str(RemovedScanError(sequence))
        return ScanDetail(**dict(stored), scores=scores, raw=None, prepared=None, removed=why)
    model, scan = model or stored.model, in_memory(scan)
    prepare = surfaces.prepared_surface if scan.views else curves.prepared_scan
    return ScanDetail(
        **dict(stored),
        scores=scores,
        raw=surfaces.raw_surface(scan) if scan.views else curves.raw_curve(scan, state.settings),
        prepared=prepare(service.scorers(model), scan, scores) if model else None,
    )


@router.get("/streams/{stream}/scans/{sequence}/message", responses=Download.RESPONSES)
def download_scan(service: Service, stream: StreamName, sequence: RowId) -> Download:
    """A scan's readings, as a message in the binary form."""
    with service.database.read() as connection:
        state = streams.get(connection, stream)
        stored = parts.get_scan(connection, state, sequence, None)
        scan = raw.load_one(service.database, connection, state, sequence)
    if scan.views:
        message = read_message(service.database, state.id, sequence)
    else:
        sent = OutgoingScan(stored.part_id, stored.measured_at, scan.z, scan.x, tags=stored.tags)
        message = encode_binary(sent)
    return Download(message, f"{stream}-{sequence}.vsb")


@router.get("/streams/{stream}/models/{model}/surface")
def get_surface(service: Service, stream: StreamName, model: RowId) -> ReferenceSurface:
    """The samples that a model's deviations belong to. They never change, so fetch them once."""
    with service.database.read() as connection:
        version = models.get(connection, streams.get(connection, stream).id, model)
    return surfaces.reference_surface(service.scorers(version.id))


@router.post("/streams/{stream}/decode", openapi_extra=open_to(VIEW))
def decode_coordinates(
    service: Service, stream: StreamName, request: DecodeRequest, model: ChosenModel = None
) -> Shape | Surface:
    """The shape of a part at these coordinates, under the active model. Nothing is stored."""
    with service.database.read() as connection:
        state = streams.get_with(connection, stream, model)
    model = model or state.active_model
    if model is None:
        raise ConflictError(f"Stream {stream!r} has no active model yet. Wait for its training.")
    scorer = service.scorers(model)
    return curves.decoded_shape(scorer, request.coordinates or ())
