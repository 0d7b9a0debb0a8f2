from fastapi import Response

from varisource_services.api.context import Context, Service, StreamName
from varisource_services.api.downloads import a_file, streamed
from varisource_services.api.filters import Filter
from varisource_services.api.guard import guarded_router
from varisource_services.exports.formats import as_csv, as_parquet
from varisource_services.exports.table import PartTable
from varisource_services.store import streams
from varisource_services.store.parts import PartFilter

router = guarded_router("exports")

_CSV, _PARQUET = "text/csv", "application/vnd.apache.parquet"


@router.get("/streams/{stream}/parts.csv", responses=a_file(_CSV))
def export_csv(service: Service, stream: StreamName, only: Filter) -> Response:
    """Every scan that passes the filters, with a column per tag, source and specification."""
    return streamed(as_csv(_table(service, stream, only)), f"{stream}-parts.csv", _CSV)


@router.get("/streams/{stream}/parts.parquet", responses=a_file(_PARQUET))
def export_parquet(service: Service, stream: StreamName, only: Filter) -> Response:
    """As the CSV, with typed columns and the text unchanged."""
    return streamed(as_parquet(_table(service, stream, only)), f"{stream}-parts.parquet", _PARQUET)


def _table(service: Context, stream: str, only: PartFilter) -> PartTable:
    state = streams.look_up(service.database, stream, only.model)
    return PartTable.plan(service.database, service.scorers, state, only)
