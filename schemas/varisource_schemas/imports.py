"""A file as people have it: what it holds, and what became of its scans."""

from datetime import datetime

from pydantic import Field, JsonValue

from varisource_schemas.base import Reply
from varisource_schemas.streams import Kind


class FileTag(Reply):
    name: str
    values: int = Field(description="How many different ones it has.")
    examples: list[str]


class FileCurve(Reply):
    """Of a long profile, only the lowest and the highest reading of each stretch."""

    part_id: str
    channel: str = Field(default="", description="Empty where scans have no channels.")
    x: list[float | None]
    z: list[float | None]


class FileChannel(Reply):
    name: str
    unit: str
    x_unit: str
    has_positions: bool
    scans: int = Field(description="How many have it.")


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
    channels: list[FileChannel] = Field(default=[], description="Empty if scans have none.")
    unit: str = Field(default="", description="Of a profile's readings, if the file says.")
    x_unit: str = ""
    rejected: int = Field(default=0, description="Scans that any stream would reject.")
    problems: list[str] = Field(default=[], description="Each kind of those, with its first case.")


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
    failed: int = Field(
        description="Of those: the recipe fails on them, or they would be rejected."
    )
    rows: list[PreviewRow] = Field(description="A few that can be used, then a few that can't.")


class Imported(Reply):
    scans: int = Field(description="In the whole file. The other counts are of this request.")
    scored: int
    flagged: int = Field(description="Of those scored.")
    unscored: int = Field(
        default=0, description="Stored and flagged, as the model can give them no coordinates."
    )
    waiting: int
    duplicate: int
    retagged: int = Field(description="Of the duplicates: those whose new tags were taken.")
    rejected: int
    problems: list[str] = Field(
        description="Each kind of rejection or unscored scan, with its first case."
    )
    next: int | None = Field(description="The `start` to go on from; null at the file's end.")
