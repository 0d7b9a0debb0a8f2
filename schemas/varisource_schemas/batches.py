"""Several scan messages in one request."""

from pydantic import Field

from varisource_schemas.base import Request, with_example
from varisource_schemas.scans import ScanMessage
from varisource_schemas.sizes import MAX_BATCH_SCANS
from varisource_schemas.surfaces import ReferenceMessage, SurfaceMessage


class ScanBatch(Request):
    model_config = with_example(
        {
            "scans": [
                {
                    "part_id": "A17/0042",
                    "measured_at": "2025-03-14T09:26:53Z",
                    "tags": {"cavity": 3},
                    "x0": 0,
                    "dx": 0.5,
                    "z": [0.02, 0.61, 0.79, 0.58, 0.01],
                }
            ]
        }
    )

    scans: list[ScanMessage | SurfaceMessage | ReferenceMessage] = Field(max_length=MAX_BATCH_SCANS)
    history: bool = Field(
        default=False, description="Old scans: stored and scored, but kept off the charts."
    )
