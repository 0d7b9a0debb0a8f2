"""A scan's curves as the columns of `measurements`, and the digest that tells them apart."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from varisource.scans import Array, Scan
from varisource_schemas.channels import Channel

_FLOAT = np.dtype("<f8")


class Packed(NamedTuple):
    """Channels lie end to end in `z`, and their positions in `x`, once for all that share them.

    `channels` is JSON, with [name, unit, x_unit, points, where in x or null] for each.
    """

    x: bytes | None = None
    z: bytes = b""
    channels: str | None = None


def pack(scan: Scan) -> Packed:
    if not scan.channels:
        return Packed(None if scan.x is None else _bytes(scan.x), _bytes(scan.z))
    starts: dict[bytes, int] = {}
    layout, end = [], 0
    for name, each in scan.channels.items():
        start = None if each.x is None else starts.setdefault(_bytes(each.x), end)
        end += len(each.z) if start == end else 0
        layout.append([name, each.unit, each.x_unit, len(each.z), start])
    z = b"".join(_bytes(each.z) for each in scan.channels.values())
    return Packed(b"".join(starts) or None, z, json.dumps(layout, separators=(",", ":")))


def unpack(packed: Packed) -> tuple[Array, Array | None, Mapping[str, Channel]]:
    """A scan's `z`, `x` and `channels`."""
    z, x = _floats(packed.z), None if packed.x is None else _floats(packed.x)
    if packed.channels is None:
        return z, x, {}
    channels = {}
    for name, unit, x_unit, points, start in json.loads(packed.channels):
        at = None if x is None or start is None else x[start : start + points]
        channels[name], z = Channel(z[:points], at, unit, x_unit), z[points:]
    return z, None, channels


def digest(scan: Scan) -> bytes:
    """Equal for equal readings, whatever the order and the letter case of the channels."""
    if not scan.channels:
        return hashlib.sha256(_curve_bytes(scan.z, scan.x)).digest()
    content = hashlib.sha256()
    for name in sorted(scan.channels, key=str.casefold):
        each = scan.channels[name]
        content.update(json.dumps([name.casefold(), each.unit, each.x_unit, len(each.z)]).encode())
        content.update(_curve_bytes(each.z, each.x))
    return content.digest()


def _curve_bytes(z: Array, x: Array | None) -> bytes:
    return (_sample_numbers(len(z)) if x is None else _bytes(x)) + _bytes(z)


@lru_cache(16)
def _sample_numbers(count: int) -> bytes:
    return _bytes(np.arange(count))


def _bytes(values: Array) -> bytes:
    return values.astype(_FLOAT, copy=False).tobytes()


def _floats(packed: bytes) -> Array:
    return np.frombuffer(packed, _FLOAT).astype(np.float64)
