"""Deciding from the first scans whether there is a table, and which thing on it is the part.

A plate can pass for a table if its boss turns or moves far or, in a cloud, is under a quarter of
its width. So can a flat part that fills a depth frame. A part that is always put down in nearly the
same place can keep its table. The option `table` overrules the decision.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial import ConvexHull

from varisource.errors import FitError
from varisource.prepare.surfaces import outline, planes, rounding
from varisource.prepare.surfaces.fusing import Fuser
from varisource.prepare.surfaces.geometry import (
    UP,
    moved,
    pieces,
    size_of,
    some,
    spacing_of,
)
from varisource.prepare.surfaces.scene import FEWEST_POINTS, Scene
from varisource.scans import Array, Scan
from varisource_schemas.views import Cloud, DepthFrame, HeightMap

_SCANS = 9
_GAP_SPACINGS = 3.0
_CLEARANCE_SIGMAS = 4.5
_CLEARANCE_STEPS = 1.5  # of rounding, since a table that is quiet now may drift to the next value
_MOVED = 0.2  # of a thing's size, from one scan to the next
_TURNED_DEGREES = 3.0


@dataclass(frozen=True, eq=False)
class _Sighting:
    """A plane in one scan, with something standing in the middle of it."""

    plane: Array
    clearance: float
    share: float
    flat: Array
    raised: Array
    one_sided: bool

    @property
    def bulky(self) -> bool:
        """An object is mostly near its full height, where a bump in a face tapers away."""
        middle, top = np.quantile(planes.height_over(self.plane, self.raised), [0.5, 0.95])
        return bool(middle > 0.45 * top)


def set_up_scene(scans: list[Scan], fuser: Fuser) -> Scene:
    scans, asked, view = scans[:_SCANS], fuser.options.surface.table, scans[0].views[0]
    unplaced = isinstance(view, HeightMap) and (view.x is None or view.y is None)
    sightings = []
    if asked or (asked is None and not unplaced):
        sightings = [seen for scan in scans if (seen := _sight(scan, fuser, bool(asked)))]
    if asked and not sightings:
        raise FitError(
            "No table was found with a part standing on it. Widen the crop, or leave the table "
            "option out."
        )
    camera = isinstance(view, DepthFrame) and view.pose is None
    scene = Scene(np.append(-UP if camera else UP, 0), 0.0, 0.0, 0.0, 1.0, 1.0, np.zeros(3))
    if asked or (2 * len(sightings) > len(scans) and _is_table(sightings, scans[0], fuser)):
        typical = sorted(sightings, key=lambda seen: seen.share)[len(sightings) // 2]
        clearance = float(np.median([seen.clearance for seen in sightings]))
        scene = replace(scene, plane=typical.plane, clearance=clearance, table_share=typical.share)
    elif isinstance(view, HeightMap):
        return scene
    elif isinstance(view, Cloud) and 2 * len(sightings) > len(scans):
        scene = replace(scene, fixtured=_plane_is_held(sightings))
    standing = [scene.standing(fuser, scan, False).part for scan in scans]
    standing = [points for points in standing if len(points) >= FEWEST_POINTS]
    if not standing:
        raise FitError("Nothing stands on the table in the first scans. Check the crop.")
    gap = _GAP_SPACINGS * float(np.median([spacing_of(points) for points in standing[:3]]))
    gap = max(gap, float(np.median([size_of(points) for points in standing])) / 200)
    if not gap > 0:
        raise FitError("The readings of a scan all lie at one place. Check the files.")
    parts = _parts([pieces(points, gap)[0] for points in standing], gap, scene, sightings)
    if scene.has_table and 2 * sum(_spans(part, scene, sightings) for part in parts) > len(parts):
        raise FitError(
            "The part can't be told from the table, which is too uneven to remove as a plane. "
            "Crop closer to the part, or turn the table option off."
        )
    return replace(
        scene,
        gap=gap,
        part_points=float(np.median([len(part) for part in parts])),
        part_size=max(gap, float(np.median([size_of(part) for part in parts]))),
        part_place=np.median([part.mean(axis=0) for part in parts], axis=0),
    )


def _sight(scan: Scan, fuser: Fuser, insist: bool) -> _Sighting | None:
    """The largest plane may be a wall or the part's own top, so up to three are tried."""
    points = fuser.glimpse(scan, 40_000)
    if len(points) < FEWEST_POINTS:
        return None
    size = float(np.linalg.norm(np.subtract(*np.quantile(points, [0.98, 0.02], axis=0))))
    left, step = some(points, 3000), min(rounding.step_of(scan, fuser), size / 45)
    for _ in range(3):
        if (plane := planes.largest_plane(left, max(size / 300, step))) is None:
            return None
        plane, clearance = _fitted(plane, left, size, step)
        if clearance < (hidden := rounding.step_over(plane, left, clearance)) < size / 45:
            plane, clearance = _fitted(plane, left, size, hidden)
        if seen := _standing_on(plane, clearance, points, _sensor(scan, fuser, points), insist):
            return seen
        left = left[np.abs(planes.height_over(plane, left)) > clearance]
    return None


def _fitted(plane: Array, points: Array, size: float, step: float) -> tuple[Array, float]:
    """The plane and the clearance that takes in its noise, for readings rounded to `step`."""
    least = max(size / 2000, _CLEARANCE_STEPS * step)
    clearance = max(size / 300, least)
    for _ in range(4):
        heights = np.abs(planes.height_over(plane, points))
        sigma = rounding.sigma_of(heights[heights <= max(clearance, heights.min())], step)
        clearance = float(np.clip(_CLEARANCE_SIGMAS * sigma, least, size / 30))
        plane = planes.refit(plane, points, clearance)
    return plane, clearance


def _sensor(scan: Scan, fuser: Fuser, points: Array) -> Array | None:
    """A place on the sensor's side of the scene, if that is known."""
    view = scan.views[0]
    if isinstance(view, Cloud):
        return None
    pose = fuser.pose(view)
    overhead = points.mean(axis=0) + 10 * size_of(points) * pose[:3, 2]
    return np.asarray(pose[:3, 3] if isinstance(view, DepthFrame) else overhead)


def _standing_on(
    plane: Array, clearance: float, points: Array, sensor: Array | None, insist: bool
) -> _Sighting | None:
    level = moved(points, planes.levelling(plane))
    flat = np.abs(level[:, 2]) <= clearance
    if flat.mean() < 0.1 or flat.sum() < FEWEST_POINTS or (~flat).sum() < FEWEST_POINTS:
        return None
    sides = ConvexHull(some(level[flat, :2], 2000), qhull_options="QJ").equations
    spacing = spacing_of(points)

    def surrounded(some_points: Array) -> Array:
        return np.asarray((some_points[:, :2] @ sides[:, :2].T + sides[:, 2]).max(1) < -spacing)

    off = level[~flat]
    side = off[surrounded(off), 2].sum() if sensor is None else planes.height_over(plane, sensor)
    side = np.copysign(1, side)
    for piece in pieces(off[side * off[:, 2] > 0], _GAP_SPACINGS * spacing)[0]:
        tall = np.quantile(side * piece[:, 2], 0.9) > 1.5 * clearance
        if len(piece) >= FEWEST_POINTS and tall and (insist or surrounded(piece).mean() > 0.95):
            raised = moved(piece, np.linalg.inv(planes.levelling(plane)))
            one_sided = bool((side * level[:, 2] < -2 * clearance).mean() < 0.01)
            share = float(flat.mean())
            return _Sighting(side * plane, clearance, share, points[flat], raised, one_sided)
    return None


def _spans(part: Array, scene: Scene, sightings: list[_Sighting]) -> bool:
    """Whether much of a supposed part lies just over the table, and right across it."""
    low = part[part[:, 2] < 2 * scene.clearance]
    return len(low) > 0.2 * len(part) and size_of(low) > 0.75 * size_of(sightings[0].flat)


def _is_table(sightings: list[_Sighting], scan: Scan, fuser: Fuser) -> bool:
    """Rather than a flat face of the part, with a boss on it. In doubt it is a face, since
    keeping a table costs only samples, where removing a face hides its faults."""
    view, first = scan.views[0], sightings[0]
    bulky = 2 * sum(seen.bulky for seen in sightings) > len(sightings)
    if isinstance(view, HeightMap):
        return bulky and _put_down_anew(sightings)
    valid = view.valid if isinstance(view, DepthFrame) else np.nan_to_num(view.xyz[..., 2]) != 0
    framed = valid.ndim == 2 and fuser.is_camera(view, first.raised)
    if framed and np.concatenate([valid[:, 0], valid[:, -1], valid[0], valid[-1]]).mean() > 0.25:
        return True
    wide = size_of(first.flat) > 4 * size_of(first.raised)
    return _put_down_anew(sightings) or (bulky and wide and first.one_sided and first.share > 0.6)


def _put_down_anew(sightings: list[_Sighting]) -> bool:
    """Whether the raised thing turns or moves far, while the plane stays in view as it is."""
    if len(sightings) < 2:
        return False
    level = planes.levelling(sightings[0].plane)
    size = float(np.median([size_of(seen.raised) for seen in sightings]))
    whole = [moved(np.concatenate([seen.flat, seen.raised]), level) for seen in sightings]
    raised = [moved(seen.raised, level) for seen in sightings]
    drift = np.median([np.abs(np.cov(a.T) - np.cov(b.T)).max() for a, b in pairwise(whole)])
    middles, places = ([points[:, :2].mean(axis=0) for points in each] for each in (whole, raised))
    step, plane_step = (
        np.median(np.linalg.norm(np.diff(each, axis=0), axis=1)) for each in (places, middles)
    )
    still = drift < 0.004 * size_of(whole[0]) ** 2 and plane_step < 0.05 * size
    turns, by_chance = _turns(raised)
    # A plate takes its rib round with it.
    relative = turns - _turns([points * [1, 1, 0] + UP for points in whole])[0]
    turn = min(np.median(np.abs(turns)), np.median(np.abs(relative)))
    turned = turn > max(np.radians(_TURNED_DEGREES), by_chance)
    return bool(still and (step > _MOVED * size or turned))


def _turns(things: list[Array]) -> tuple[Array, float]:
    """The angles from each to the next, and how large they may be by chance. They go by the
    plainest of their moments about the vertical, of which a round boss has none."""
    orders, moments = np.arange(2, 7), []
    for thing in things:
        places = (thing[:, :2] - thing[:, :2].mean(axis=0)) @ [1, 1j]
        powers = places[:, None] ** orders * np.abs(thing[:, 2:])
        moments.append(powers.sum(axis=0) / (np.abs(powers).sum(axis=0) + 1e-300))
    strengths = np.quantile(np.abs(moments), 0.2, axis=0)
    chance = 3 / np.sqrt(np.median([len(thing) for thing in things]))
    if not (plain := strengths > max(0.1, chance, 0.5 * strengths.max())).any():
        return np.zeros(len(things) - 1), 0.0
    at = int(plain.argmax())
    angles = np.angle([b[at] * np.conj(a[at]) for a, b in pairwise(moments)])
    return angles / orders[at], float(chance / 2 / strengths[at] / orders[at])


def _plane_is_held(sightings: list[_Sighting]) -> bool:
    """Whether its outline and its height repeat, as they do in a fixture."""
    level = planes.levelling(sightings[0].plane)
    flats = [moved(seen.flat, level) for seen in sightings]
    lift = np.median([np.abs(flat[:, 2]).mean() for flat in flats])
    return bool(lift < sightings[0].clearance and outline.repeats(flats))


def _parts(
    found: list[list[Array]], gap: float, scene: Scene, sightings: list[_Sighting]
) -> list[Array]:
    """In each scan, the largest thing that is not in the same place in the others. Where nothing
    moves, it is the one that is large and near the middle of the table."""
    if not scene.has_table:
        return [things[0] for things in found]
    middle = moved(sightings[0].flat, planes.levelling(sightings[0].plane)).mean(axis=0)
    reach = size_of(sightings[0].flat) / 4
    boxes = [
        np.array([np.quantile(some(thing, 2000), [0.02, 0.5, 0.98], 0).ravel() for thing in things])
        for things in found
    ]

    def merit(thing: Array, box: Array) -> float:
        seen = sum((np.abs(others - box).max(axis=1) < gap).any() for others in boxes)
        away = np.linalg.norm(thing.mean(axis=0)[:2] - middle[:2]) / reach
        return float(len(thing) / (1 + away**2) * (0.05 if seen > 0.6 * len(found) else 1))

    return [
        things[int(np.argmax(list(map(merit, things, own))))]
        for things, own in zip(found, boxes, strict=True)
    ]
