from varisource_services.api.context import Context, Service, StreamName
from varisource_services.api.downloads import CsvDownload, ParquetDownload
from varisource_services.api.filters import Filter
from varisource_services.api.guard import guarded_router
from varisource_services.exports.formats import as_csv, as_parquet
from varisource_services.exports.table import PartTable
from varisource_services.store import streams
from varisource_services.store.parts import PartFilter

router = guarded_router("exports")


@router.get("/streams/{stream}/parts.csv", responses=CsvDownload.responses())
def export_csv(service: Service, stream: StreamName, only: Filter) -> CsvDownload:
    """Every scan that passes the filters, with a column per tag and per source."""
    return CsvDownload(as_csv(_table(service, stream, only)), f"{stream}-parts.csv")


@router.get("/streams/{stream}/parts.parquet", responses=ParquetDownload.responses())
def export_parquet(service: Service, stream: StreamName, only: Filter) -> ParquetDownload:
    """As the CSV, with typed columns and the text unchanged."""
    return ParquetDownload(as_parquet(_table(service, stream, only)), f"{stream}-parts.parquet")


def _table(service: Context, stream: str, only: PartFilter) -> PartTable:
    state = streams.look_up(service.database, stream, only.model)
    return PartTable.plan(service.database, state, only)
