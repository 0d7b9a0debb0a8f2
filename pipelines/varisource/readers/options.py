"""What a user can say about a file when the readers would take it otherwise.

Each option is declared here alone. The command line, the API's query and the workbench's form
are built from `OPTIONS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias, get_args

from varisource.errors import ReadError

Layout: TypeAlias = Literal["wide", "long", "xz", "grid", "cloud"]
DecimalMark: TypeAlias = Literal["point", "comma"]
Camera: TypeAlias = tuple[float, float, float, float]


@dataclass(frozen=True)
class Wording:
    """How an option is put to the user. `metavar` stands for its value in the help."""

    help: str
    metavar: str | None = None
    flags: str = ""  # if they don't follow from the name
    in_api: str | None = None  # its description there
    for_surfaces: bool = False


@dataclass(frozen=True)
class Control:
    """An option on the workbench. `choices` go with its literal values, or with yes and no."""

    label: str
    placeholder: str | None = None
    choices: tuple[str, ...] = ()


class Option(NamedTuple):
    name: str
    default: object
    kind: Any
    wording: Wording
    control: Control | None = None


class OptionError(ReadError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name}: {cause}")
        self.name, self.cause = name, cause


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left as None is worked out from the file."""

    layout: Annotated[
        Layout | None,
        Wording(
            "wide: a row per part; long: a row per point (part, x, z); xz: one part per file; "
            "grid: one height map; cloud: a row per point (x, y, z)."
        ),
        Control(
            "Layout",
            choices=(
                "A row per part",
                "A row per point",
                "One profile",
                "One height map",
                "One cloud",
            ),
        ),
    ] = None
    id_column: Annotated[
        str | None,
        Wording(
            "The part ids. Give a column by its header or its number; #3 is always the third.",
            "COLUMN",
            in_api="A header, or a number from 1.",
        ),
        Control("Part id column", "Header, or number"),
    ] = None
    time_column: Annotated[
        str | None, Wording("The times of the scans.", "COLUMN"), Control("Time column")
    ] = None
    tag_columns: Annotated[
        tuple[str, ...],
        Wording(
            "The tags, as A,B or FIRST:LAST. LAST may be left out.",
            "COLUMNS",
            in_api="As A,B or FIRST:LAST.",
        ),
        Control("Tag columns", "A,B or FIRST:LAST"),
    ] = ()
    sample_columns: Annotated[
        tuple[str, ...],
        Wording(
            "The readings, as A,B or FIRST:LAST, or the z column if a row is a point.",
            "COLUMNS",
            in_api="As A,B or FIRST:LAST.",
        ),
        Control("Reading columns", "A,B or FIRST:LAST"),
    ] = ()
    x_column: Annotated[
        str | None,
        Wording("The positions, if a row is a point.", "COLUMN"),
        Control("Position column"),
    ] = None
    channels: Annotated[
        tuple[str, ...],
        Wording(
            "The columns of a long table, or the files of a folder, that are one scan's channels.",
            "A,B,C",
            in_api="Columns of a long table, as A,B or FIRST:LAST, or the files of a zip.",
        ),
        Control("Channels", "force,travel"),
    ] = field(default=(), repr=False, kw_only=True)
    header: Annotated[
        bool | None,
        Wording("Whether the first row is a header.", flags="--header/--no-header"),
        Control("First row", choices=("Is a header", "Is data")),
    ] = None
    skip_rows: Annotated[int, Wording("Rows to skip at the top."), Control("Rows to skip")] = 0
    sheet: Annotated[
        str | None,
        Wording("Sheet of a workbook, or array of an npz file."),
        Control("Sheet or array"),
    ] = None
    decimal: Annotated[
        DecimalMark | None,
        Wording("The decimal mark."),
        Control("Decimal mark", choices=("Point: 1.5", "Comma: 1,5")),
    ] = None
    day_first: Annotated[
        bool | None,
        Wording(
            "Whether 01/02/2024 is 1 February or January 2.", flags="--day-first/--month-first"
        ),
        Control("01/02/2025 is", choices=("1 February", "January 2")),
    ] = None
    encoding: Annotated[
        str,
        Wording("The text encoding if not UTF-8, such as cp1252."),
        Control("Text encoding", "utf-8"),
    ] = "utf-8-sig"
    intrinsics: Annotated[
        Camera | None,
        Wording(
            "The camera of depth frames, in pixels.",
            "FX,FY,CX,CY",
            in_api="FX,FY,CX,CY, in pixels.",
            for_surfaces=True,
        ),
        Control("Camera, in pixels", "fx,fy,cx,cy"),
    ] = None
    depth_unit: Annotated[
        str | None,
        Wording(
            "What 1 means in a depth image, such as mm or '1/5000 m'.", "LENGTH", for_surfaces=True
        ),
        Control("Unit of depth", "mm, or 1/5000 m"),
    ] = None
    length_unit: Annotated[
        str | None,
        Wording(
            "The unit of a cloud, mesh or height map whose file names none.",
            "LENGTH",
            for_surfaces=True,
        ),
        Control("Unit of length", "mm"),
    ] = None
    x_step: Annotated[
        float | None,
        Wording("Spacing of a height map's columns.", for_surfaces=True),
        Control("Column spacing"),
    ] = None
    y_step: Annotated[
        float | None,
        Wording(
            "Spacing of a height map's rows, or the length of one count of --y-column. It makes "
            "a table's profiles the lines of one surface.",
            for_surfaces=True,
        ),
        Control("Row spacing"),
    ] = None
    y_column: Annotated[
        str | None,
        Wording(
            "The encoder count or y position of each profile. It makes a table's profiles the "
            "lines of one surface.",
            "COLUMN",
            for_surfaces=True,
        ),
        Control("Encoder column", "Header, or number"),
    ] = field(default=None, repr=False, kw_only=True)
    # Left out of the repr, which names the state that `send --watch` has kept so far.
    builtin_codes: Annotated[
        bool,
        Wording(
            "Take sensors' codes for no reading, such as -32768, as real values. A model or "
            "stream remembers this, but `send` needs it each time with Kafka or a line's token.",
            flags=" /--no-builtin-codes",
            in_api="As in the stream's recipe. A preview follows its own recipe.",
        ),
    ] = field(default=True, repr=False)

    @classmethod
    def as_typed(cls, values: Mapping[str, Any]) -> Self:
        """From a command line or a query, where None is not given and a camera is text."""
        given: dict[str, Any] = {
            each.name: tuple(value) if isinstance(value, list) else value
            for each in OPTIONS
            if (value := values.get(each.name)) is not None
        }
        if "intrinsics" in given:
            try:
                fx, fy, cx, cy = map(float, values["intrinsics"].replace(",", " ").split())
            except ValueError:
                cause = "give four numbers, such as 525,525,319.5,239.5."
                raise OptionError("intrinsics", cause) from None
            given["intrinsics"] = fx, fy, cx, cy
        return cls(**given)

    @property
    def wants_grid(self) -> bool:
        has_y = self.y_step is not None or self.y_column is not None
        return self.layout == "grid" or (has_y and self.layout != "cloud")

    @property
    def names_columns(self) -> bool:
        single = self.id_column, self.time_column, self.x_column, self.y_column
        return any((*single, self.sample_columns, self.tag_columns, self.channels))

    def for_recipe(self, builtin_codes: bool) -> Self:
        """A recipe that takes the codes for real values must get them unmasked."""
        if builtin_codes and not self.builtin_codes:
            raise ReadError(
                "The recipe masks the built-in no-reading codes, so --no-builtin-codes would do "
                "nothing. Leave it out, or use a model or stream that was set up with it."
            )
        return replace(self, builtin_codes=builtin_codes)


OPTIONS = [Option(each.name, each.default, *get_args(each.type)) for each in fields(ReadOptions)]
