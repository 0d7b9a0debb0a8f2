"""Several views of one part: a folder named PART.views, and the cameras' poses in views.json."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator

from varisource.errors import ReadError
from varisource.readers.depth import camera_of
from varisource.readers.endings import holds_scans, is_hidden
from varisource.readers.input_file import InputFile, SideCarError
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, counted, listed
from varisource.readers.sensor import SCALES, Length, Sensor, read_json, validated
from varisource.readers.surfaces import heights, surface_reading
from varisource.units import in_metres
from varisource_schemas.views import DepthFrame, HeightMap, View

MANIFEST = "views.json"
MOST_VIEWS = 32
_ReadFile = Callable[[Path, Path, ReadOptions], Reading]


class _Entry(Sensor):
    model_config = ConfigDict(extra="forbid")

    file: str = Field(pattern=r"^[^/\\\x00]+$")
    pose: list[list[FiniteFloat]]

    @field_validator("pose")
    @classmethod
    def _is_rigid(cls, rows: list[list[float]]) -> list[list[float]]:
        if [len(row) for row in rows] != [4] * 4 or rows[3] != [0, 0, 0, 1]:
            raise ValueError("must be four rows of four numbers, the last 0, 0, 0, 1")
        turn = np.clip(np.array(rows)[:3, :3], -2, 2)
        if not np.allclose(turn @ turn.T, np.eye(3), atol=2e-3) or np.linalg.det(turn) < 0:
            raise ValueError("must only turn and shift, without scaling or mirroring")
        return rows


class _Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    pose_unit: Length
    views: list[_Entry] = Field(min_length=1, max_length=MOST_VIEWS)


def read(file: InputFile, options: ReadOptions, read_file: _ReadFile) -> Reading:
    if not file.path.is_dir():
        raise file.error("must be a folder that holds the views of one part.")
    places = (file.path / MANIFEST, file.path.with_name(MANIFEST))
    if (path := next(filter(Path.is_file, places), None)) is None:
        raise SideCarError(
            f"{file.path}: has no {MANIFEST} in or beside it. State the poses there."
        )
    manifest = validated(_Manifest, read_json(path), path)
    names = [entry.file for entry in manifest.views]
    if len(set(names)) < len(names):
        raise SideCarError(f"{path}: names a file twice. Give each view its own.")
    views, notes, side_cars = [], [f"poses: {path.name}"], {path}
    for entry in manifest.views:
        view, reading = _view(file, entry, manifest.pose_unit, options, read_file)
        views.append(view)
        file.check_surface(sum(heights(each).size for each in views))
        held = reading.notes[0].removeprefix("layout: ").removesuffix(", 1 part")
        notes.append(f"{entry.file}: {held}")
        side_cars |= reading.side_cars
    others = [Path(each.name) for each in sorted(file.path.iterdir()) if each.name not in names]
    if unused := [str(name) for name in others if holds_scans(name) and not is_hidden(name)]:
        notes.append(f"files with no pose, left out: {listed(unused)}")
    return surface_reading(file, views, "views", counted(len(views), "view"), notes, side_cars)


def _view(
    folder: InputFile, entry: _Entry, pose_unit: str, options: ReadOptions, read_file: _ReadFile
) -> tuple[View, Reading]:
    path = folder.path / entry.file
    if not path.is_file():
        raise folder.error(f"lacks the view {entry.file!r}. Add it, or take it out of {MANIFEST}.")
    stated = entry.model_dump(include=set(SCALES), exclude_none=True)
    if len(entry.pinhole) == 4:
        stated["intrinsics"] = entry.pinhole
    elif entry.pinhole or entry.lens:
        raise SideCarError(
            f"{folder.path}: the view {entry.file!r} needs all of fx, fy, cx and cy."
        )
    reading = read_file(path, folder.path, replace(options, **stated))
    if len(reading) != 1 or not reading[0].views:
        raise ReadError(f"{path}: does not hold one surface, so it can't be a view.")
    (view,) = reading[0].views
    if isinstance(view, DepthFrame) and entry.lens:
        view = replace(view, intrinsics=camera_of(InputFile(path, ""), entry))
    if isinstance(view, HeightMap) and view.x is None:
        raise ReadError(f"{path}: has no positions to turn. State its x_step and y_step.")
    if view.metres is None:
        raise SideCarError(f"{path}: has no unit to match its pose's. State its length_unit.")
    pose = np.array(entry.pose)
    pose[:3, 3] *= (in_metres(pose_unit) or 1) / (
        1 if isinstance(view, DepthFrame) else view.metres
    )
    return replace(view, pose=pose), reading
