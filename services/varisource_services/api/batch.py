"""Cuts a request into one message per scan, so that a bad scan spoils no other."""

import json
import re
import time
from typing import Any

from pydantic import Field, StrictBool, ValidationError

from varisource_schemas.base import Request, explain
from varisource_schemas.sizes import MAX_BATCH_SCANS
from varisource_schemas.wire import is_binary
from varisource_services.errors import ServiceError
from varisource_services.ingest.arrivals import Delivery, over_http

# Only the structure matters here, so numbers are not converted.
_skim = json.JSONDecoder(parse_float=len, parse_int=len)
_SEPARATORS = re.compile(r"[\s,:]*")


class _Envelope(Request):
    scans: list[Any] = Field(max_length=MAX_BATCH_SCANS)
    history: StrictBool = False


def split(body: bytes, sender: str) -> list[Delivery]:
    arrived_at = time.time()
    if is_binary(body):
        return [over_http(body, False, arrived_at, sender)]
    # A byte that isn't UTF-8 is passed on, to be rejected with the scan that holds it.
    text = body.decode("utf-8-sig", errors="surrogateescape")
    try:
        history = _Envelope.model_validate(_skim.decode(text)).history
    except ValidationError as error:
        cause = explain(error.errors()) if error.errors()[0]["loc"] else "Not a JSON object."
        raise ServiceError(f'{cause} The body must be {{"scans": [...]}}.') from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise ServiceError(f"The body is not JSON: {error}.") from None
    payloads = [scan.encode(errors="surrogateescape") for scan in _scan_texts(text)]
    return [over_http(payload, history, arrived_at, sender) for payload in payloads]


def _scan_texts(envelope: str) -> list[str]:
    """Slice the scans out of a valid envelope, since a rejection keeps the bytes as they came."""

    def skip(at: int) -> int:
        gap = _SEPARATORS.match(envelope, at)
        return gap.end() if gap else at

    texts = None
    at = skip(envelope.index("{") + 1)
    while envelope[at] != "}":
        key, at = _skim.raw_decode(envelope, at)
        at = skip(at)
        if key != "scans":
            at = skip(_skim.raw_decode(envelope, at)[1])
            continue
        if texts is not None or envelope[at] != "[":
            raise ServiceError('The body has "scans" twice.')
        texts, at = [], skip(at + 1)
        while envelope[at] != "]":
            end = _skim.raw_decode(envelope, at)[1]
            texts.append(envelope[at:end])
            at = skip(end)
        at = skip(at + 1)
    return texts or []
