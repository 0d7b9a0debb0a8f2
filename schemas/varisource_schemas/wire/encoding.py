"""From a scan to its message."""

import gzip
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import to_json

from varisource_schemas import view_arrays
from varisource_schemas.arrays import as_lists, layouts, narrowed
from varisource_schemas.blobs import BlobAddress
from varisource_schemas.channels import Channel
from varisource_schemas.scans import VERSION
from varisource_schemas.sizes import USUAL_BROKER_BYTES
from varisource_schemas.tags import TagValue
from varisource_schemas.views import View
from varisource_schemas.wire.framing import framed

BINARY_FROM_POINTS = 1000  # below this, being readable in any Kafka tool is worth more than size

_Arrays = dict[str, NDArray[np.float64]]

_SURFACE_LEVEL = 1  # of gzip; higher ones gain little on readings, and hold a camera up


@dataclass(frozen=True, eq=False)
class OutgoingScan:
    """A profile to send, several `channels` by name, or the `views` of a surface.

    NaN, None and masked values are dropouts. `x0` and `dx` serve the channels that have no `x`.
    """

    part_id: str | int
    measured_at: datetime | None
    z: ArrayLike = ()
    x: ArrayLike | None = None
    x0: float | None = None
    dx: float | None = None
    tags: Mapping[str, TagValue | None] = field(default_factory=dict)
    history: bool = False
    stream: str | None = None
    views: Sequence[View] = ()
    channels: Mapping[str, Channel] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        if self.views:
            return view_arrays.count(self.views)
        return int(np.size(self.z) + sum(np.size(each.z) for each in self.channels.values()))


def encode(scan: OutgoingScan) -> bytes:
    """In the form that suits its size."""
    if scan.size < BINARY_FROM_POINTS:
        return encode_json(scan)
    if scan.views:
        return encode_binary(scan, compress=True)
    payload = encode_binary(scan)
    return payload if len(payload) < USUAL_BROKER_BYTES else encode_binary(scan, compress=True)


def encode_json(scan: OutgoingScan) -> bytes:
    """Unchecked, so that a bad scan is rejected by the service, which keeps a record of it."""
    views = scan.views and {"views": [view_arrays.as_json(view) for view in _views(scan)]}
    readings = views or _curves(scan, as_lists)
    # pydantic writes numbers several times as fast as `json`, but would also take any tag.
    return b"%b,%b" % (_dump(scan, {})[:-1], to_json(readings, fallback=_plain)[1:])


def encode_binary(scan: OutgoingScan, compress: bool = False) -> bytes:
    """Unchecked too. An array goes as float32 only where that changes no value."""
    if scan.views:
        views, data = view_arrays.pack(_views(scan))
        return _binary(scan, {"views": views}, data, _SURFACE_LEVEL if compress else 0)
    pieces: list[bytes] = []

    def listed(given: _Arrays) -> dict[str, object]:
        arrays = {name: narrowed(values) for name, values in given.items()}
        pieces.extend(values.tobytes() for values in arrays.values())
        return {"arrays": layouts(arrays)}

    layout = _curves(scan, listed)
    return _binary(scan, layout, b"".join(pieces), 6 if compress else 0)


def encode_reference(scan: OutgoingScan, blob: BlobAddress) -> bytes:
    """The message that stands for a scan whose own message is in the blob store."""
    fields = {"version": VERSION, "stream": scan.stream, "part_id": scan.part_id}
    return _json(fields | {"blob": blob.model_dump()})


def _binary(scan: OutgoingScan, layout: Mapping[str, object], data: bytes, level: int) -> bytes:
    header = _dump(scan, {**layout, "compression": "gzip" if level else None})
    if level:
        data = gzip.compress(data, compresslevel=level, mtime=0)
    return framed(header, data)


def _views(scan: OutgoingScan) -> Sequence[View]:
    if np.size(scan.z) or scan.x is not None or scan.channels:
        raise ValueError("A scan is a profile or a surface: give either z or views, or channels.")
    return scan.views


def _curves(scan: OutgoingScan, write: Callable[[_Arrays], dict[str, object]]) -> dict[str, object]:
    """The fields of the profile or the channels. One with no readings is left out, as missing."""
    has_own = not scan.channels or np.size(scan.z) or scan.x is not None
    fields = write(_arrays(scan.z, scan.x)) if has_own else {}
    if scan.channels:
        fields["channels"] = {
            name: {key: unit for key in ("unit", "x_unit") if (unit := getattr(each, key))}
            | write(_arrays(each.z, each.x))
            for name, each in scan.channels.items()
            if np.size(each.z)
        }
    return fields


def _arrays(z: ArrayLike, x: ArrayLike | None) -> _Arrays:
    given = {"z": z} if x is None else {"z": z, "x": x}
    return {
        name: np.ma.asarray(values, dtype=np.float64).filled(np.nan)
        for name, values in given.items()
    }


def _dump(scan: OutgoingScan, rest: Mapping[str, object]) -> bytes:
    fields = {
        "version": VERSION,
        "stream": scan.stream,
        "part_id": scan.part_id,
        "measured_at": scan.measured_at and scan.measured_at.isoformat(),
        "tags": dict(scan.tags) or None,
        "history": scan.history or None,
        "x0": scan.x0,
        "dx": scan.dx,
        **rest,
    }
    return _json(fields)


def _json(fields: Mapping[str, object]) -> bytes:
    given = {k: value for k, value in fields.items() if value is not None or k == "measured_at"}
    return json.dumps(given, separators=(",", ":"), default=_plain).encode()


def _plain(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(f"A scan's fields and tags take text and numbers, not {type(value).__name__}.")
