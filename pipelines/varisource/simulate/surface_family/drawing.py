"""Which parts, causes and sensors the family holds."""

import numpy as np
from numpy.random import Generator

from varisource.simulate.surface_family.bodies import (
    Body,
    Cause,
    Feature,
    Movement,
    flat_body,
    turned_body,
)
from varisource.simulate.surface_family.scanning import OFFSET_MM, DrawnPart
from varisource.simulate.surface_family.sensor import Sensor

DEVELOPMENT_SEEDS = range(1000)
REPORT_SEEDS = range(1088, 1104)  # take the next sixteen after each change of method

_READINGS = 4500, 9000  # on the part's outline, seen from straight above
_NOISE = 0.04, 0.09  # as a share of the readings' spacing
_TILT = 5, 25  # degrees
_CELL = 1.25  # of a flat part's mesh, in readings
# The largest σ of each movement, in readings.
_LARGEST: dict[Movement, float] = {
    "shift": 0.8,
    "height": 0.4,
    "size": 0.5,
    "bow": 0.5,
    "twist": 0.4,
}
_SMALLEST_SHARE = 0.3  # of that


def draw_part(seed: int) -> DrawnPart:
    """By `seed % 4` a plate, a housing, a turned part or a stamping, with two to four causes.

    Of sixteen seeds in a row, each kind has two at any turn and two nearly fixtured, and one of
    each two gives depth frames and the other clouds.
    """
    rng = np.random.default_rng(seed)
    length = rng.uniform(70, 140)
    width = length * (rng.uniform(0.28, 0.36) if seed % 4 == 2 else rng.uniform(0.5, 0.7))
    spacing = float(np.sqrt(length * width / rng.uniform(*_READINGS)))
    body = (_plate, _housing, _turned, _stamping)[seed % 4](length, width, spacing, rng)
    causes = _draw_causes(body, spacing, rng)
    scatter = (rng.uniform(0.3, 1.5), rng.uniform(0.5, 3)) if seed // 4 % 2 else None
    lean, side = rng.uniform(*_TILT), rng.uniform(0, 2 * np.pi)
    sensor = Sensor(
        output="cloud" if (seed + seed // 8) % 2 else "depth",
        spacing=spacing,
        noise=spacing * rng.uniform(*_NOISE),
        pixels=_frame(body, spacing, any_turn=scatter is None),
        tilt=(lean * np.cos(side), lean * np.sin(side)),
    )
    return DrawnPart(body, causes, sensor, scatter)


def plate_with_a_shifting_rib(scatter: tuple[float, float] | None = (1.0, 2.0)) -> DrawnPart:
    """100 × 60 mm, and bowing. Its rib has more flank than its two bosses, which stay put."""
    rib = Feature("rib", (4.0, 0.0), 3.5, 5.0, 4.0, reach=19.0)
    bosses = Feature("boss", (-30.0, 10.0), 6, 4, 4), Feature("boss", (32.0, -12.0), 5, 4, 4)
    body = flat_body("plate", (100, 60, 5), (*bosses, rib), 1.0)
    sensor = Sensor("cloud", 0.9, 0.05, _frame(body, 0.9, scatter is None), (8.0, -4.0))
    return DrawnPart(body, (Cause("shift", 0.6, rib), Cause("bow", 0.2)), sensor, scatter)


def _frame(body: Body, spacing: float, any_turn: bool) -> tuple[int, int]:
    """Rows and columns that show the table all round the part."""
    half = np.full(2, np.hypot(*body.half_size)) if any_turn else body.half_size
    reach = 1.1 * half + OFFSET_MM + body.vertices[:, 2].max() / 2
    return round(2 * reach[1] / spacing), round(2 * reach[0] / spacing)


def _plate(length: float, width: float, spacing: float, rng: Generator) -> Body:
    features = _in_a_row(["boss", "boss", "rib"], 0.9 * length, 0.9 * width, spacing, rng)
    size = length, width, spacing * rng.uniform(4, 8)
    return flat_body("plate", size, features, _CELL * spacing)


def _housing(length: float, width: float, spacing: float, rng: Generator) -> Body:
    kinds = ["rib", "rib", "pocket", "boss"]
    features = _in_a_row(kinds, 0.84 * length, 0.75 * width, spacing, rng)
    size = length, width, width * rng.uniform(0.25, 0.4)
    return flat_body("housing", size, features, _CELL * spacing, shoulder=0.05 * length)


def _stamping(length: float, width: float, spacing: float, rng: Generator) -> Body:
    features = _in_a_row(["bead", "emboss", "dimple"], 0.9 * length, 0.9 * width, spacing, rng)
    size = length, width, 7 * spacing
    return flat_body("stamping", size, features, _CELL * spacing, walls=False)


def _in_a_row(
    kinds: list[str], length: float, width: float, spacing: float, rng: Generator
) -> tuple[Feature, ...]:
    """Each has a slot along x, with room to move in it."""
    room, features = length / len(kinds), []
    for slot, kind in enumerate(rng.permutation(kinds).tolist()):
        pressed, slim = kind in ("bead", "emboss", "dimple"), kind in ("rib", "bead")
        edge = spacing * (rng.uniform(5, 7) if pressed else rng.uniform(2.5, 4.5))
        most = room / 2 - edge / 2 - 2 * spacing
        radius = edge * rng.uniform(0.6, 0.9) if slim else most * rng.uniform(0.7, 1)
        free = width / 2 - radius - edge / 2 - 3 * spacing
        reach = free * rng.uniform(0.5, 0.9) if slim or kind in ("pocket", "emboss") else 0.0
        x = room * (slot + 0.5) - length / 2 + max(most - radius, 0) * rng.uniform(-0.7, 0.7)
        y = (free - reach) * rng.uniform(0.3, 1) * rng.choice([-1, 1])
        height = spacing * (rng.uniform(2.5, 4) if pressed else rng.uniform(3.5, 8))
        sign = -1 if kind in ("pocket", "dimple") else 1
        features.append(Feature(kind, (x, y), radius, sign * height, edge, reach))
    return tuple(features)


def _turned(length: float, width: float, spacing: float, rng: Generator) -> Body:
    """A collar and a groove, and on two parts in three a thread at one end."""

    def ring(kind: str, place: float, half: float, height: float) -> Feature:
        x, edge = length * (place + rng.uniform(-0.02, 0.02)), spacing * rng.uniform(2, 4)
        return Feature(kind, (x, 0.0), length * half * rng.uniform(0.8, 1.1), height, edge, width)

    features = (
        ring("collar", -0.1, 0.07, width * rng.uniform(0.1, 0.16)),
        ring("groove", -0.33, 0.04, -width * rng.uniform(0.06, 0.1)),
        ring("thread", 0.26, 0.16, 2.2 * spacing)
        if rng.random() < 2 / 3
        else ring("collar", 0.28, 0.1, 0.06 * width),
    )
    return turned_body(length, 0.45 * width, features, spacing)


def _draw_causes(body: Body, spacing: float, rng: Generator) -> tuple[Cause, ...]:
    """No two are of one feature, and a thread only grows deeper."""
    warps: list[Movement] = ["bow"] if body.kind in ("turned", "threaded") else ["bow", "twist"]
    own: list[Movement] = ["shift", "height", "size"]
    choices: list[tuple[Movement, Feature | None]] = [(warp, None) for warp in warps]
    choices += [
        ("height" if f.kind == "thread" else own[rng.integers(3)], f) for f in body.features
    ]
    causes = []
    for index in rng.permutation(len(choices))[: rng.integers(2, 5)]:
        movement, feature = choices[index]
        sigma = spacing * _LARGEST[movement] * _SMALLEST_SHARE ** rng.random()
        along_y = feature is not None and not feature.reach and rng.random() < 0.5
        causes.append(Cause(movement, sigma, feature, (0.0, 1.0) if along_y else (1.0, 0.0)))
    return tuple(causes)
