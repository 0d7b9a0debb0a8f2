"""What a surface's file leaves unsaid: its camera, unit and spacing. None of it is ever guessed.

RealSense's `depth_scale` is not taken, since other programs use that name for its inverse. A
folder's only `frame_*.xml` serves every `frame_*_depth` file that has no side-car of its own.
"""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar
from xml.etree import ElementTree

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from varisource.errors import ReadError
from varisource.readers.distortion import LENS_KEY
from varisource.readers.input_file import VIEWS, InputFile, SideCarError
from varisource.readers.options import ReadOptions
from varisource.units import in_metres

FOLDER_SIDE_CAR = "sensor.json"
SCALES = ("depth_unit", "length_unit", "x_step", "y_step")  # as options, too
_LARGEST_SIDE_CAR = 2**20
_PCL_NAMES = {
    "fx": "focal_length_x",
    "fy": "focal_length_y",
    "cx": "principal_point_x",
    "cy": "principal_point_y",
}
_CAMERA_KEYS = {"ppx": "cx", "ppy": "cy"} | {key: key for key in _PCL_NAMES}  # first, RealSense's

Model = TypeVar("Model", bound=BaseModel)


def _length(text: str) -> str:
    if in_metres(text) is None:
        raise ValueError(f"{text!r} is not a length such as mm, m, 0.25 mm or 1/5000 m")
    return text


Length = Annotated[str, AfterValidator(_length)]


class Sensor(BaseModel):
    """A side-car may hold other keys as well. `width` and `height` are the calibrated frame's."""

    model_config = ConfigDict(allow_inf_nan=False)

    fx: float | None = Field(None, gt=0)
    fy: float | None = Field(None, gt=0)
    cx: float | None = None
    cy: float | None = None
    width: Any = None
    height: Any = None
    depth_unit: Length | None = None
    length_unit: Length | None = None
    x_step: float | None = Field(None, gt=0)
    y_step: float | None = Field(None, gt=0)
    lens: dict[str, Any] = {}  # as stated: only a depth frame needs to understand it

    @model_validator(mode="before")
    @classmethod
    def _in_our_names(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        lens = {key: value for key, value in fields.items() if LENS_KEY.fullmatch(key.lower())}
        ours = {_CAMERA_KEYS.get(k.lower(), k): v for k, v in fields.items() if k not in lens}
        nested = inner if isinstance(inner := fields.get("lens"), dict) else {}
        lens |= {key: value for key, value in nested.items() if LENS_KEY.fullmatch(key.lower())}
        return ours | {"lens": {key.lower(): value for key, value in lens.items()}}

    @property
    def pinhole(self) -> tuple[float, ...]:
        """As many of fx, fy, cx and cy as are stated."""
        return tuple(value for value in (self.fx, self.fy, self.cx, self.cy) if value is not None)

    @property
    def metres(self) -> float | None:
        return in_metres(self.length_unit or "")


def sensor_of(file: InputFile, options: ReadOptions) -> tuple[Sensor, list[Path]]:
    """Return what is stated, and by which side-cars. The options win, then the nearest."""
    stated: dict[str, Any] = {}
    used = []
    for path, fields in _side_cars(file.original or file.path):
        if found := validated(Sensor, fields, path).model_dump(exclude_defaults=True):
            stated = found | stated | {"lens": found.get("lens", {}) | stated.get("lens", {})}
            used.append(path)
    told = {name: value for name in SCALES if (value := getattr(options, name)) is not None}
    if options.intrinsics is not None:
        if len(options.intrinsics) != len(_PCL_NAMES):
            raise ReadError("--intrinsics must be four numbers: fx,fy,cx,cy.")
        told |= dict(zip(_PCL_NAMES, options.intrinsics, strict=True), width=None, height=None)
    try:
        sensor = Sensor.model_validate(stated | told)
    except ValidationError as error:
        name, cause = _first_fault(error)
        option = f"intrinsics, {name}" if name in _PCL_NAMES else name.replace("_", "-")
        raise ReadError(f"--{option}: {cause}.") from None
    return sensor, used


def side_car_notes(paths: Sequence[Path]) -> list[str]:
    return [f"side-car: {', '.join(path.name for path in paths)}"] if paths else []


def read_json(path: Path) -> Any:
    content = _content(path)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SideCarError(f"{path}: is not valid JSON: {error}. Correct it.") from None


def validated(model: type[Model], fields: Any, path: Path) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        name, cause = _first_fault(error)
        raise SideCarError(f"{path}: {name or 'the whole'}: {cause}. Correct it.") from None


def _first_fault(error: ValidationError) -> tuple[str, str]:
    fault = error.errors()[0]
    return ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")


def _content(path: Path) -> bytes:
    if path.stat().st_size > _LARGEST_SIDE_CAR:
        raise SideCarError(f"{path}: is over a side-car's limit of 1 MiB. Rename or shorten it.")
    return path.read_bytes()


def _side_cars(path: Path) -> Iterator[tuple[Path, Any]]:
    """The nearest first."""
    own, shared = path.with_suffix(".json"), path.with_name(FOLDER_SIDE_CAR)
    if not shared.is_file() and path.parent.suffix.lower() == VIEWS:
        shared = path.parent.with_name(FOLDER_SIDE_CAR)
    if own.is_file():
        yield own, _from_json(own)
    if path.stem.endswith("_depth"):
        xml = path.with_name(f"{path.stem.removesuffix('_depth')}.xml")
        if not any(each.is_file() for each in (xml, own, shared)) and xml.name.startswith("frame_"):
            # A recording by PCL that has kept just one of its XML files was made with that camera.
            others = list(path.parent.glob("frame_*.xml"))
            xml = others[0] if len(others) == 1 else xml
        if xml.is_file():
            yield xml, _from_pcl(xml)
    if shared.is_file():
        yield shared, _from_json(shared)


def _from_json(path: Path) -> Any:
    fields = read_json(path)
    if not isinstance(fields, dict):
        return {}
    for key in ("intrinsics", "depth_intrinsics"):  # as scripts save RealSense's
        if isinstance(inner := fields.get(key), dict):
            fields = inner | fields
    matrix = fields.get("intrinsic_matrix")  # Open3D's, column by column
    if matrix is None:
        return fields
    if not isinstance(matrix, list) or len(matrix) != 9 or matrix[2] or matrix[5]:
        raise SideCarError(f"{path}: intrinsic_matrix must be 9 numbers, column by column.")
    return {"fx": matrix[0], "fy": matrix[4], "cx": matrix[6], "cy": matrix[7]} | fields


def _from_pcl(path: Path) -> dict[str, Any]:
    """The file has two roots, <rgb> and <depth>. Inside an element no entity can be declared."""
    body = _content(path).split(b"?>", 1)[-1]
    try:
        depth = ElementTree.fromstring(b"<all>" + body + b"</all>").find("depth")
        if depth is None:
            return {}
        fields: dict[str, Any] = {key: depth.findtext(name) for key, name in _PCL_NAMES.items()}
        factor = float(depth.findtext("z_multiplication_factor") or "nan")
    except (ElementTree.ParseError, ValueError):
        raise SideCarError(f"{path}: is cut off, or not a camera file by PCL.") from None
    return fields | {"depth_unit": None if math.isnan(factor) else f"{factor} m"}
