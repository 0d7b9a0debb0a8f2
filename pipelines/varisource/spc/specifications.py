"""A specification as one line of text, such as `height_at(0.4)=..0.9` or `force:area=9..`."""

import re
from typing import Any

from pydantic import ValidationError

from varisource.errors import VarisourceError
from varisource_schemas.base import explain
from varisource_schemas.capability import FEATURES, Specification
from varisource_schemas.sizes import MAX_CHANNEL_NAME_LENGTH

_LONGEST = 200 + MAX_CHANNEL_NAME_LENGTH
_NUMBER = r" *([-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)? *"
_RANGE = rf"{_NUMBER}\.\.{_NUMBER}"
_FORM = re.compile(rf"(\w+) *(?:\((.*)\) *)?={_RANGE}", re.ASCII)


def parse_specification(text: str) -> Specification:
    thing = f"The specification {text[:_LONGEST]!r}"
    channel, _, rest = (each.strip() for each in text.rpartition(":"))
    # 0...5 could be 0 to 0.5, or 0 to 5.
    match = len(text) <= _LONGEST and "..." not in rest and _FORM.fullmatch(rest)
    place = _place(match[1], match[2] or "") if match else None
    if not match or place is None:
        raise VarisourceError(
            f"{thing} can't be read. Write NAME=LOW..HIGH with decimal points, such as "
            "source_1=-0.1..0.1, peak_height=0.7.. or height_at(0.4)=..0.9. A channel goes "
            "first, as in force:peak_height=..20. The zone of a deviation is a disc (x,y,radius) "
            "or a box, as in deviation(0..20,-5..5)=-0.2..0.2."
        )
    low, high = (None if each is None else float(each) for each in match.groups()[2:])
    try:
        return Specification(
            quantity=match[1], channel=channel or None, low=low, high=high, **place
        )
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("quantity",):
            known = ", ".join(["source_1, source_2…", *FEATURES])
            raise VarisourceError(f"{thing} names no quantity. Choose from {known}.") from error
        raise VarisourceError(f"{thing} is unsound: {explain(error.errors())}") from error


def _place(quantity: str, text: str) -> dict[str, Any] | None:
    """The fields that the numbers in brackets give. None if they can't be read."""
    if not text.strip():
        return {}
    is_box = quantity == "deviation" and ".." in text
    found = [re.fullmatch(_RANGE if is_box else _NUMBER, item) for item in text.split(",")]
    if not all(match and all(match.groups()) for match in found):
        return None
    numbers = [float(each) for match in found if match for each in match.groups()]
    if quantity == "deviation":
        sizes = (2, 3) if is_box else (3, 4)
        return {"box" if is_box else "disc": numbers} if len(found) in sizes else None
    names = "level" if quantity == "width_at" else "x", "y"
    return dict(zip(names, numbers, strict=False)) if len(numbers) <= len(names) else None
