"""The query that comes with an uploaded file."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, create_model

from varisource.readers.options import OPTIONS, Camera
from varisource_schemas.base import Request
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.streams import Unit

_Text = Annotated[str, Field(min_length=1, max_length=1_000)]
# The type and default in a query, for those types of reading options that need bounds there.
_BOUNDED: dict[object, tuple[Any, object]] = {
    **dict.fromkeys((str, str | None, Camera | None), (_Text | None, None)),
    tuple[str, ...]: (Annotated[list[_Text], Field(max_length=100)], []),
    int: (Annotated[int, Field(ge=0, le=10**6)], 0),
    float | None: (Annotated[float, Field(gt=0)] | None, None),
}


class _File(Request):
    model_config = ConfigDict(allow_inf_nan=False)

    name: _Text = Field(description="The file's name. Its ending gives the type.")
    key: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z0-9_-]{8,64}$",
        description="Your own, for this file alone. Later requests with it may leave the body out. "
        "Each API process keeps 2 files, for 10 minutes; one that lacks this file answers 204.",
    )


def _with_read_options(base: type[_File]) -> type[_File]:
    fields: dict[str, Any] = {}
    for option in OPTIONS:
        kind, default = _BOUNDED.get(option.kind, (option.kind, option.default))
        fields[option.name] = kind, Field(default, description=option.wording.in_api)
    return create_model("FileRequest", __base__=base, **fields)


class FileRequest(_with_read_options(_File)):  # type: ignore[misc]
    """The reading options are the command line's. What is left out is worked out from the file."""


def _as_recipe(text: str) -> str:
    RecipeOptions.model_validate_json(text)
    return text


class PreviewRequest(FileRequest):
    recipe: Annotated[str, BeforeValidator(_as_recipe)] = Field(
        default="{}", description="A stream's `recipe`, as JSON."
    )
    unit: Unit = ""
    x_unit: Unit | None = None


class ImportRequest(FileRequest):
    history: bool = Field(
        default=False, description="Old scans: stored and scored, but kept off the charts."
    )
    dry_run: bool = Field(
        default=False, description="Store nothing, and reply with what would become of the scans."
    )
    start: int = Field(default=0, ge=0, description="How many scans to pass over, oldest first.")
    limit: int | None = Field(default=None, ge=1, description="By default all the rest.")
