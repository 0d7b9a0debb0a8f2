"""A file as people have it: how to read it, what it holds, and what became of its scans."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue

from varisource_schemas.base import Reply, Request
from varisource_schemas.recipe import RecipeOptions
from varisource_schemas.streams import Kind, Unit

MAX_UNPACKED_BYTES = 2**30
MAX_ZIPPED_FILES = 20_000

_Text = Annotated[str, Field(min_length=1, max_length=1_000)]
_Columns = Annotated[list[_Text], Field(max_length=100, description="As A,B or FIRST:LAST.")]


class FileRequest(Request):
    """The reading options are the command line's. What is left out is worked out from the file."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: _Text = Field(description="The file's name. Its ending gives the type.")
    key: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z0-9_-]{8,64}$",
        description="Your own, for this file alone. Later requests with it may leave the body out.",
    )
    layout: Literal["wide", "long", "xz", "grid", "cloud"] | None = None
    id_column: _Text | None = Field(default=None, description="A header, or a number from 1.")
    time_column: _Text | None = None
    tag_columns: _Columns = Field(default=[])
    sample_columns: _Columns = Field(default=[])
    x_column: _Text | None = None
    header: bool | None = None
    skip_rows: int = Field(default=0, ge=0, le=10**6)
    sheet: _Text | None = None
    decimal: Literal["point", "comma"] | None = None
    day_first: bool | None = None
    encoding: _Text | None = None
    intrinsics: _Text | None = Field(default=None, description="FX,FY,CX,CY, in pixels.")
    depth_unit: _Text | None = None
    length_unit: _Text | None = None
    x_step: float | None = Field(default=None, gt=0)
    y_step: float | None = Field(default=None, gt=0)
    builtin_codes: bool = Field(
        default=True, description="As in the stream's recipe. A preview follows its own recipe."
    )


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
    start: int = Field(default=0, ge=0, description="How many scans to pass over, oldest first.")
    limit: int | None = Field(default=None, ge=1, description="By default all the rest.")


class FileTag(Reply):
    name: str
    values: int = Field(description="How many different ones it has.")
    examples: list[str]


class FileCurve(Reply):
    """Of a long profile, only the lowest and the highest reading of each stretch."""

    part_id: str
    x: list[float | None]
    z: list[float | None]


class FileReading(Reply):
    kind: Kind
    layout: str
    scans: int
    parts: int
    fewest_points: int
    most_points: int
    missing: float = Field(description="The share of the points that have no reading.")
    has_positions: bool = Field(description="If not, a profile's x is its sample numbers.")
    first_part_ids: list[str]
    undated: int = Field(description="Scans with no time. They keep their order.")
    zoneless: int = Field(description="Scans whose time has no zone, and is read in the stream's.")
    first_time: datetime | None = Field(description="Of the oldest dated scan, as the file has it.")
    last_time: datetime | None
    tags: list[FileTag]
    notes: list[str] = Field(description="How it was understood, with each column's role.")
    curves: list[FileCurve] = Field(description="A few from across the file; none for surfaces.")


class PreviewPanel(Reply):
    title: str
    note: str
    figure: dict[str, JsonValue] | None = Field(description="Data for the figure named by `kind`.")


class PreviewRow(Reply):
    label: str
    failure: str = Field(description="Why the scan can't be used; empty if it can.")
    panels: list[PreviewPanel] = Field(description="From the raw scan to what a model sees.")


class RecipePreview(Reply):
    recipe: str = Field(description="In words, with what was decided from the scans.")
    tried: int = Field(description="How many scans, from across the file.")
    failed: int
    rows: list[PreviewRow] = Field(description="A few that can be used, then a few that can't.")


class Imported(Reply):
    scans: int = Field(description="In the whole file. The other counts are of this request.")
    scored: int
    flagged: int = Field(description="Of those scored.")
    waiting: int
    duplicate: int
    retagged: int = Field(description="Of the duplicates: those whose new tags were taken.")
    rejected: int
    problems: list[str] = Field(description="Each kind of rejection, with its first case.")
    next: int | None = Field(description="The `start` to go on from; null at the file's end.")
