"""The scans of a file that any stream would reject, known before there is a stream."""

from collections.abc import Sequence

from pydantic import ValidationError

from varisource.ordering import in_time_order
from varisource.scans import Scan
from varisource_schemas import view_arrays
from varisource_schemas.base import explain
from varisource_schemas.rejections import Refusal
from varisource_schemas.scans import PartFields
from varisource_services.store import packing

_CONFLICT = Refusal(
    cause="conflict",
    message="An earlier scan of the file has the same part id and time, and other readings. "
    "Name the columns that tell them apart, with --id-column or --time-column.",
)


def first_of_each(scans: Sequence[Scan]) -> list[int]:
    """Where the first scan with each one's part and time stands. One with no time is alone."""
    places: dict[object, int] = {}
    return [
        places.setdefault((scan.part_id, scan.measured_at), at) if scan.measured_at else at
        for at, scan in enumerate(scans)
    ]


def refusals_in(file: Sequence[Scan]) -> dict[Scan, Refusal]:
    scans, refusals = in_time_order(file), {}
    for scan, first in zip(scans, first_of_each(scans), strict=True):
        try:
            PartFields(part_id=scan.part_id or "", measured_at=scan.measured_at, tags={**scan.tags})
        except ValidationError as error:
            refusals[scan] = Refusal(cause="malformed", message=explain(error.errors()))
            continue
        if scans[first] is not scan and _digest(scans[first]) != _digest(scan):
            refusals[scan] = _CONFLICT
    return refusals


def _digest(scan: Scan) -> bytes:
    return view_arrays.digest(scan.views) if scan.views else packing.digest(scan)
