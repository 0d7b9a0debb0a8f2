"""A specification as one line of text, such as `height_at(0.4)=..0.9` or `force:area=9..`."""

import re

from pydantic import ValidationError

from varisource.errors import VarisourceError
from varisource_schemas.base import explain
from varisource_schemas.capability import FEATURES, Specification
from varisource_schemas.sizes import MAX_CHANNEL_NAME_LENGTH

_LONGEST = 200 + MAX_CHANNEL_NAME_LENGTH
_NUMBER = r" *([-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)? *"
_FORM = re.compile(rf"(\w+) *(?:\({_NUMBER}(?:,{_NUMBER})?\) *)?={_NUMBER}\.\.{_NUMBER}", re.ASCII)


def parse_specification(text: str) -> Specification:
    thing = f"The specification {text[:_LONGEST]!r}"
    channel, _, rest = (each.strip() for each in text.rpartition(":"))
    # 0...5 could be 0 to 0.5, or 0 to 5.
    match = len(text) <= _LONGEST and "..." not in rest and _FORM.fullmatch(rest)
    if not match:
        raise VarisourceError(
            f"{thing} can't be read. Write NAME=LOW..HIGH with decimal points, such as "
            "source_1=-0.1..0.1, peak_height=0.7.. or height_at(0.4)=..0.9. A channel goes "
            "first, as in force:peak_height=..20."
        )
    quantity = match[1]
    first, y, low, high = (None if each is None else float(each) for each in match.groups()[1:])
    x, level = (None, first) if quantity == "width_at" else (first, None)
    try:
        return Specification(
            quantity=quantity, channel=channel or None, x=x, y=y, level=level, low=low, high=high
        )
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("quantity",):
            known = ", ".join(["source_1, source_2…", *FEATURES])
            raise VarisourceError(f"{thing} names no quantity. Choose from {known}.") from error
        raise VarisourceError(f"{thing} is unsound: {explain(error.errors())}") from error
