"""A specification as one line of text, such as `height_at(0.4)=..0.9` or `force:area=9..`."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from varisource.errors import VarisourceError
from varisource_schemas.base import explain
from varisource_schemas.capability import FEATURES, MAX_SPECIFICATIONS, Specification
from varisource_schemas.rules import Rules, RulesVersion
from varisource_schemas.sizes import MAX_CHANNEL_NAME_LENGTH

_LONGEST = 200 + MAX_CHANNEL_NAME_LENGTH
_LONGEST_NAME = 60
_MOST_BYTES = 2**22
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
            "or a box, as in deviation(0..20,-5..5)=-0.2..0.2. A window has its span in x, as in "
            "window(2..5)=10..20. An envelope goes in a file of rules."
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


def rules_of(texts: Iterable[str], file: Path | None = None, fail_flagged: bool = False) -> Rules:
    """Those of a JSON file, and then those that are given as text, each named by its label."""
    rules = _read_rules(file) if file else Rules()
    named = dict(rules.specifications)
    for each in map(parse_specification, texts):
        stem = re.sub(r"[^A-Za-z0-9.-]+", "_", each.label).strip("_.-")[:_LONGEST_NAME]
        names = chain([stem], (f"{stem}_{number}" for number in count(2)))
        named[next(name for name in names if name not in named)] = each
    if len(named) > MAX_SPECIFICATIONS:
        raise VarisourceError(f"Give at most {MAX_SPECIFICATIONS} specifications.")
    return Rules(specifications=named, fail_flagged=fail_flagged or rules.fail_flagged)


def _read_rules(file: Path) -> Rules:
    try:
        with file.open("rb") as opened:
            if len(text := opened.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise VarisourceError(f"{file}: rules take at most {_MOST_BYTES:,} bytes.")
        is_stored = b'"created_by"' in text
        rules = (RulesVersion if is_stored else Rules).model_validate_json(
            text.removeprefix(BOM_UTF8)
        )
    except OSError as error:
        raise VarisourceError(f"{file} can't be read: {error.strerror}.") from error
    except ValidationError as error:
        raise VarisourceError(f"{file} holds no rules: {explain(error.errors())}") from error
    if not (rules.specifications or rules.fail_flagged):
        raise VarisourceError(f"{file} holds no rules: give specifications, or fail_flagged.")
    return rules


def _place(quantity: str, text: str) -> dict[str, Any] | None:
    """The fields that the numbers in brackets give. None if they can't be read."""
    if not text.strip():
        return {}
    is_box = quantity in ("deviation", "window") and ".." in text
    found = [re.fullmatch(_RANGE if is_box else _NUMBER, item) for item in text.split(",")]
    if not all(match and all(match.groups()) for match in found):
        return None
    numbers = [float(each) for match in found if match for each in match.groups()]
    if quantity == "window":
        return {"span": numbers} if is_box and len(found) == 1 else None
    if quantity == "deviation":
        sizes = (2, 3) if is_box else (3, 4)
        return {"box" if is_box else "disc": numbers} if len(found) in sizes else None
    names = "level" if quantity == "width_at" else "x", "y"
    return dict(zip(names, numbers, strict=False)) if len(numbers) <= len(names) else None
