"""What a header or a file's name says of a channel."""

import re

from varisource_schemas.sizes import MAX_UNIT_LENGTH

_BRACKETED_UNIT = re.compile(r"(.*\S)\s*(?:\[([^\[\]]*)\]|[(\uff08]([^()]*)[)\uff09])", re.DOTALL)


def name_and_unit(header: str) -> tuple[str, str]:
    """Split "force [kN]" or "force (kN)". A number in brackets is part of the name."""
    if match := _BRACKETED_UNIT.fullmatch(header):
        unit = (match[2] or match[3] or "").strip()
        if not unit.isdecimal() and len(unit) <= MAX_UNIT_LENGTH:
            return match[1], "" if unit == "-" else unit
    return header, ""
