"""The model file: safetensors arrays with a JSON header. Nothing in it is ever executed."""

import hashlib
import json
import struct
from typing import Any

import safetensors
from pydantic import BaseModel, JsonValue

from varisource.calibration.limits import Limits
from varisource.calibration.summary import Summary
from varisource.errors import ModelFileError
from varisource.numerics.packing import Groups, flattened, pack_arrays, unpack_arrays
from varisource.prepare.recipe import RecipeKind
from varisource.sources.source import Source

FORMAT_VERSION = 3
_KEY = "varisource"
_UNREADABLE = (
    safetensors.SafetensorError,
    KeyError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)


class Header(BaseModel):
    format_version: int = FORMAT_VERSION
    checksum: str = ""  # of the arrays, where damage would otherwise give wrong scores in silence
    header_checksum: str = ""  # of the other fields
    parameters: dict[str, Any]
    kind: RecipeKind = "profile"
    recipe: dict[str, JsonValue]
    sources: list[Source]
    limits: Limits
    summary: Summary


def pack(header: Header, groups: Groups) -> bytes:
    sealed = header.model_copy(update={"checksum": _checksum(groups, header.format_version)})
    sealed.header_checksum = _header_checksum(json.loads(sealed.model_dump_json()))
    return pack_arrays(groups, {_KEY: sealed.model_dump_json()})


def unpack(content: bytes) -> tuple[Header, Groups]:
    try:
        groups = unpack_arrays(content)
        # safetensors reads metadata only from a path, so take it from the documented prefix.
        (size,) = struct.unpack_from("<Q", content)
        fields = json.loads(json.loads(content[8 : 8 + size])["__metadata__"][_KEY])
        version = int(fields["format_version"])
        header = Header.model_validate(fields) if version <= FORMAT_VERSION else None
    except _UNREADABLE as error:
        raise ModelFileError("not a varisource model, or a damaged one.") from error
    if header is None:
        raise ModelFileError(
            f"written in model format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade varisource."
        )
    header_intact = header.header_checksum == _header_checksum(fields)
    if not header_intact or header.checksum != _checksum(groups, version):
        raise ModelFileError(
            "a damaged model: its checksum is missing or doesn't match. Copy or fit it again."
        )
    return header, groups


def _header_checksum(fields: dict[str, Any]) -> str:
    others = {name: value for name, value in fields.items() if name != "header_checksum"}
    return hashlib.sha256(json.dumps(others, sort_keys=True).encode()).hexdigest()


def _checksum(groups: Groups, version: int) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(flattened(groups).items()):
        if version > 2:  # the same bytes are other numbers under another name, type or shape
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
