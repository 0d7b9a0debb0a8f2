"""From a message's bytes to a scan."""

from contextlib import suppress

import numpy as np
from pydantic import BaseModel, ValidationError

from varisource.scans import Scan
from varisource_schemas.base import explain
from varisource_schemas.scans import PartId, ScanMessage
from varisource_schemas.streams import StreamSettings
from varisource_services.store.scans import NewScan


class MalformedError(Exception):
    def __init__(self, message: str, part_id: str | None) -> None:
        super().__init__(message)
        self.part_id = part_id


class _Named(BaseModel):
    part_id: PartId


def decode(payload: bytes, settings: StreamSettings) -> NewScan:
    try:
        message = ScanMessage.model_validate_json(payload)
    except ValidationError as error:
        raise MalformedError(explain(error.errors()), _part_id(payload)) from None

    z = np.array(message.z, dtype=np.float64)
    z[~np.isfinite(z)] = np.nan  # NaN and Infinity aren't JSON, but mean what null does
    x = None
    if message.x is not None:
        x = np.array(message.x, dtype=np.float64)
    elif message.dx is not None:
        x = (message.x0 or 0) + message.dx * np.arange(len(z))
    measured_at = settings.to_utc(message.measured_at)
    return NewScan(message.part_id, measured_at, message.tags, Scan(z, x))


def _part_id(payload: bytes) -> str | None:
    with suppress(ValidationError):
        return _Named.model_validate_json(payload).part_id
    return None
