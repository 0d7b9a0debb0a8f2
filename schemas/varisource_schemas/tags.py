"""What is known about a part besides its shape: machine, cavity, lot, oven temperature."""

import math
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from varisource_schemas.base import Request, storable
from varisource_schemas.sizes import MAX_TAG_NAME_LENGTH, MAX_TAG_TEXT_LENGTH, MAX_TAGS

TagValue: TypeAlias = bool | int | float | str


def _check_value(value: object) -> object:
    """Check before the union does, which would give one error for each of its four types."""
    if isinstance(value, str):
        if len(value) > MAX_TAG_TEXT_LENGTH:
            raise ValueError(f"must have at most {MAX_TAG_TEXT_LENGTH} characters")
        return storable(value)
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, int) and abs(value) < 2**128:
        return value
    raise ValueError("must be text, a finite number, true or false")


def is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def _check_late_value(value: object) -> object:
    if is_blank(value):
        raise ValueError("must not be blank. To remove a tag, send null")
    return value if value is None else _check_value(value)


def _counted(tags: object) -> object:
    """Pydantic would count only after it has checked each one."""
    if isinstance(tags, dict) and len(tags) > MAX_TAGS:
        raise ValueError(f"must be at most {MAX_TAGS}")
    return {} if tags is None else tags


def _drop_nulls(tags: object) -> object:
    if isinstance(tags, dict):
        tags = {name: value for name, value in tags.items() if value is not None}
    return _counted(tags)


TagName = Annotated[
    str, Field(min_length=1, max_length=MAX_TAG_NAME_LENGTH), AfterValidator(storable)
]
Tags = Annotated[
    dict[TagName, Annotated[TagValue, BeforeValidator(_check_value)]],
    Field(max_length=MAX_TAGS, examples=[{"cavity": 3, "lot": "A17"}]),
    BeforeValidator(_drop_nulls),
]


class TagUpdate(Request):
    """Tags that came late. They are set on every scan of the part; its other tags stay."""

    tags: Annotated[
        dict[TagName, Annotated[TagValue | None, BeforeValidator(_check_late_value)]],
        Field(max_length=MAX_TAGS, description="Null removes one.", examples=[{"hardness": 61}]),
        BeforeValidator(_counted),
    ]


def _name_and_value(tag: str) -> str:
    if ":" not in tag:
        raise ValueError("must be name:value, such as cavity:3")
    return storable(tag)


TagFilter = Annotated[
    str,
    StringConstraints(max_length=MAX_TAG_NAME_LENGTH + 1 + MAX_TAG_TEXT_LENGTH),
    AfterValidator(_name_and_value),
]
