"""Cutting the part out of what the sensor saw."""

from dataclasses import dataclass

import numpy as np

from varisource.prepare.surfaces import planes
from varisource.prepare.surfaces.fusing import FAR, Fuser
from varisource.prepare.surfaces.geometry import UP, move, moved, pieces, size_of, some
from varisource.scans import Array, Scan

FEWEST_POINTS = 30
GLIMPSE_POINTS = 2000
_TABLE_POINTS = 8000
_WORTH_JOINING = 20  # a piece of under one part in so many rejoins after registration


@dataclass(frozen=True, eq=False)
class Cut:
    """Points in the table's frame. `rest` is clutter, or bits of the part that a gap cut off."""

    part: Array
    rest: Array
    loose: Array  # flying pixels and specks
    viewpoint: Array  # (3,): where the sensor stood


@dataclass(frozen=True, eq=False)
class Scene:
    plane: Array  # (4,): the table; without one, whatever makes z point at the sensor
    clearance: float  # readings this near to the table belong to it; 0 without a table
    table_share: float  # of the readings, usually
    gap: float  # points further apart than about this are separate things; 0 keeps all
    part_points: float  # usually
    part_size: float
    part_place: Array  # (3,): where the part usually lies
    size: float = 0.0  # of a whole scan, usually; 0 if not known
    fixtured: bool = False  # for set-up only: a cloud's flat face lies alike in every scan

    @property
    def has_table(self) -> bool:
        return self.clearance > 0

    def cut(self, fuser: Fuser, scan: Scan, fixed: bool) -> Cut:
        whole = self.standing(fuser, scan, fixed)
        if not self.gap or not len(points := whole.part):
            return whole
        found, specks = pieces(points, self.gap)
        if self.has_table:
            found, count = self._part_first(found) if found[1:] else (found, 1)
        else:
            count = sum(len(piece) >= 0.1 * len(found[0]) for piece in found)
        rest = np.concatenate([points[:0], *found[count:]])
        loose = np.concatenate([whole.loose, specks])
        part = found[0] if count == 1 else np.concatenate(found[:count])
        return Cut(part, rest, loose, whole.viewpoint)

    def standing(self, fuser: Fuser, scan: Scan, fixed: bool) -> Cut:
        """All that stands on the table, as one part. A `fixed` table is not looked for again."""
        plane = self.plane
        if self.has_table and not fixed:
            plane = self._table(fuser.glimpse(scan, _TABLE_POINTS))
        floor = plane - [0, 0, 0, self.clearance] if self.has_table else None
        (points, flying), level = fuser.above(scan, floor), planes.levelling(plane)
        few, sensor = some(points, 200), np.zeros(3)
        if len(few):
            sensor = moved(fuser.viewpoint(scan, few)[None], level)[0]
            if self.has_table and sensor[2] < size_of(few):  # so the guess was wrong
                sensor = moved(few, level).mean(axis=0) + FAR * size_of(few) * UP
        return Cut(move(points, level), points[:0], moved(flying, level), sensor)

    def _table(self, points: Array) -> Array:
        """Where it was, unless the sensor has moved."""

        def support(plane: Array) -> int:
            return int((np.abs(planes.height_over(plane, points)) < self.clearance).sum())

        plane = planes.refit(self.plane, points, self.clearance)
        if support(plane) >= 0.7 * self.table_share * len(points):
            return plane
        other = planes.largest_plane(points, self.clearance)
        if other is None or support(other) < 0.7 * self.table_share * len(points):
            return plane
        heights = planes.height_over(other, points)
        side = other[:3] @ plane[:3]
        if abs(side) < 0.95:
            side = np.sign(heights[np.abs(heights) > self.clearance]).sum()
        return np.asarray(other * np.copysign(1, side))

    def _part_first(self, found: list[Array]) -> tuple[list[Array], int]:
        """With how many of the pieces it is, since a shadow may cut a slender part in two."""
        first, *others = sorted(found, key=self._unlikeness)
        part, rest = [first], list[Array]()
        for piece in others:
            large = _WORTH_JOINING * len(piece) > self.part_points
            joins = large and self._unlikeness(*part, piece) < self._unlikeness(*part)
            (part if joins else rest).append(piece)
        return part + rest, len(part)

    def _unlikeness(self, *pieces: Array) -> float:
        count = sum(map(len, pieces))
        few = np.concatenate([some(each, 1 + 500 * len(each) // count) for each in pieces])
        size = max(size_of(few) / self.part_size, 1e-9)
        away = np.linalg.norm(few.mean(axis=0) - self.part_place) / self.part_size
        return float(abs(np.log(count / self.part_points)) + abs(np.log(size)) + away / 2)
