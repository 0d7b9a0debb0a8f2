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
    """Export scans as CSV.

    It has a row for every scan that passes the filters and was stored when the export began. The
    columns are the part's id and time, up to 1,000 tags, `source_N`, the score with the limits that
    were applied, `adjusted_N` if any limits adjust for a tag, the verdict with its reasons,
    `spec_NAME` for each present specification, and each named source again under its name.

    A tag whose name could be taken for another column's gets `tag_` in front. One with both text
    and numbers, or with whole numbers of over 15 digits, is text. A profile that is older than a
    specification is measured for the export while its readings are kept, but a surface is not.

    Text that a spreadsheet would run as a formula gets a leading `'`. If an error stops the export,
    the connection is cut, and the file ends in an `"ERROR:` line whose quote is never closed.
    """
    return streamed(as_csv(_table(service, stream, only)), f"{stream}-parts.csv", _CSV)


@router.get("/streams/{stream}/parts.parquet", responses=a_file(_PARQUET))
def export_parquet(service: Service, stream: StreamName, only: Filter) -> Response:
    """Export scans as Parquet.

    It has the columns of the CSV export, typed and with the text unchanged. If an error stops the
    export, the connection is cut, and the file has no footer.
    """
    return streamed(as_parquet(_table(service, stream, only)), f"{stream}-parts.parquet", _PARQUET)


def _table(service: Context, stream: str, only: PartFilter) -> PartTable:
    state = streams.look_up(service.database, stream, only.model)
    return PartTable.plan(service.database, service.scorers, state, only)
