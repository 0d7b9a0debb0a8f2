"""What it takes to draw a model's sources, and to say what each does to a part."""

from pydantic import Field

from varisource_schemas.base import Reply

Triple = tuple[list[float], list[float], list[float]]


class Sweep(Reply):
    """The typical part, moved along one source across the baseline's span."""

    model: int
    source: int
    coordinates: list[float] = Field(description="Ascending. One of them is 0.")
    frames: list[list[float | None]] = Field(
        description="For each coordinate: a profile's `z`, or a surface's `deviation` at the "
        "`kept` samples of its drawing."
    )


class SweptChannel(Reply):
    name: str
    frames: list[list[float | None]] = Field(description="Its `z` for each coordinate.")


class ChannelSweep(Reply):
    """The same for a model of channels, which all move together."""

    model: int
    source: int
    coordinates: list[float] = Field(description="Ascending. One of them is 0.")
    channels: list[SweptChannel]


class SourceMove(Reply):
    """What one coordinate does to the typical part, with the other sources left typical."""

    source: int
    coordinate: float
    sigmas: float = Field(description="The coordinate, in the baseline's standard deviations.")
    words: str = Field(
        description='Such as "peak 0.14 mm to the right", and if a tag steers the source, '
        '", as if valve were at 82%".'
    )


class Cells(Reply):
    """The centre of an image's first cell, and the steps to the next column and the next row."""

    x0: float
    y0: float
    dx: float
    dy: float


class DrawnMesh(Reply):
    """The typical part, thinned to what a browser moves quickly. Each array is one axis."""

    kept: list[int] = Field(description="Which of the model's samples these points are.")
    points: Triple
    normals: Triple
    faces: tuple[list[int], list[int], list[int]] = Field(description="Triangles of these points.")
    places: tuple[list[float], list[float]] = Field(description="Where each lies on the plan.")


class Side(Reply):
    name: str
    x: float
    y: float


class DrawnPlan(Reply):
    """The part from above, with its walls folded outwards. Images are lists of rows."""

    cells: Cells
    samples: list[list[int]] = Field(description="The model's sample in each cell, or -1.")
    relief: list[list[int]] = Field(description="The height, up to 255; 0 beside the part.")
    sides: list[Side] = Field(description="The middle of each wall that is folded out.")


class SurfaceDrawing(Reply):
    model: int
    unit: str
    mesh: DrawnMesh
    plan: DrawnPlan


class ViewPicture(Reply):
    """One view of a surface as it was sent, as a small image."""

    unit: str = Field(description="Empty if neither the view nor its stream states one.")
    from_camera: bool = Field(description="The values are depths, with y down; otherwise heights.")
    cells: Cells | None = Field(description="Null if the view has no reading.")
    values: list[list[float | None]]
