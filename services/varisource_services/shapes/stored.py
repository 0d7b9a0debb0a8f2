"""One stored scan, of either kind: in detail, as a message, and as pictures."""

from functools import partial

from varisource.scans import Scan
from varisource_schemas.exploring import ViewPicture
from varisource_schemas.parts import StoredScan
from varisource_schemas.shapes import ScanDetail
from varisource_schemas.wire import OutgoingScan, encode_binary
from varisource_services.errors import RemovedScanError
from varisource_services.scoring import Scorers
from varisource_services.shapes import curves, drawing, surfaces
from varisource_services.store import parts, periods, raw, specifications, streams
from varisource_services.store.database import Database
from varisource_services.store.streams import StreamState


def detail(
    database: Database, scorers: Scorers, name: str, sequence: int, model: int | None
) -> ScanDetail:
    """By default, under the model that it is shown with. Limits may correct a model's shapes, so
    it is rebuilt under those that judged it."""
    with database.read() as connection:
        stream = streams.get_with(connection, name, model)
        stored = parts.get_scan(connection, stream, sequence, model)
        scores = parts.scores_of(connection, stream, sequence)
        scan = raw.load(database, connection, stream, [sequence]).get(sequence)
        limits = {
            n: k.definition for n, k in specifications.of_stream(connection, stream.id).items()
        }
        every = periods.of_stream(connection, stream.id)
    if scan is None:
        why = str(RemovedScanError(sequence))
        return ScanDetail(**dict(stored), scores=scores, raw=None, prepared=None, removed=why)
    model, scan = model or stored.model, raw.in_memory(scan)
    period = periods.judge_of(every, sequence, model) if model else None
    scorer = scorers.of(period) if period else scorers(model) if model else None
    of_surface = partial(surfaces.prepared_surface, specifications=limits)
    prepare = of_surface if scan.views else curves.prepared_scan
    return ScanDetail(
        **dict(stored),
        scores=scores,
        raw=surfaces.raw_surface(scan) if scan.views else curves.raw_curve(scan, stream.settings),
        prepared=prepare(scorer, scan, scores) if scorer else None,
    )


def message(database: Database, name: str, sequence: int) -> bytes:
    stream, stored, scan = _load(database, name, sequence)
    if scan.views:
        return raw.read_message(database, stream.id, sequence)
    sent = OutgoingScan(
        stored.part_id, stored.measured_at, scan.z, scan.x, tags=stored.tags, channels=scan.channels
    )
    return encode_binary(sent)


def pictures(database: Database, name: str, sequence: int) -> list[ViewPicture]:
    stream, _, scan = _load(database, name, sequence)
    return [drawing.view_picture(view, stream.settings.unit) for view in scan.views]


def _load(database: Database, name: str, sequence: int) -> tuple[StreamState, StoredScan, Scan]:
    with database.read() as connection:
        stream = streams.get(connection, name)
        stored = parts.get_scan(connection, stream, sequence, None)
        return stream, stored, raw.load_one(database, connection, stream, sequence)
