"""The body of a PUT: what it leaves out stays, and null resets, as in a JSON merge patch."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, Field, create_model
from pydantic_core import to_json

from varisource_schemas.base import Request

Settings = TypeVar("Settings", bound=BaseModel)


def change_of(settings: type[BaseModel]) -> type[Request]:
    """The same fields, at every depth, each of which may be left out or null."""
    fields: dict[str, Any] = {}
    for name, field in settings.model_fields.items():
        words = field.description or ""
        kind = field.rebuild_annotation()
        if isinstance(field.default, BaseModel):
            kind = change_of(type(field.default))
        elif field.is_required():
            words += " Needed at first."
        elif field.default is not None:
            words += f" At first, and after null, {to_json(field.default).decode()}."
        # A factory keeps `default: null` out of the schema, which would say that it resets.
        about = words.strip() or None
        fields[name] = (
            kind | None,
            Field(default_factory=lambda: None, description=about, repr=field.repr),
        )
    return create_model(f"{settings.__name__}Change", __base__=Request, **fields)


def changed(kind: type[Settings], present: Settings | None, change: BaseModel) -> Settings:
    """Raises `ValidationError` if the outcome is unsound."""
    values = present.model_dump() if present else {}
    return kind.model_validate(_merged(values, change.model_dump(exclude_unset=True)))


def _merged(values: Mapping[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    for name, value in change.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = (
                _merged(values.get(name, {}), value) if isinstance(value, dict) else value
            )
    return merged
