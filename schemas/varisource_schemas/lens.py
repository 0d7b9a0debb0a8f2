"""Which way each pixel looks through a lens that distorts, by Brown and Conrady's model."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from varisource_schemas.sizes import MAX_SURFACE_POINTS, MAX_VIEWS

Array: TypeAlias = NDArray[Any]

COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")  # in OpenCV's order
_RADII = np.tan(np.linspace(0, np.radians(85), 2**15))
_ROUNDS = 12  # each leaves about a hundredth of what the tangential terms still lack
_SETTLED = 1e-7  # of the focal length: as fine as float32
_BLOCK = 2**15


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels. `distortion` is its lens's first few of `COEFFICIENTS`."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        """One lens has one spelling, so that a scan which is sent again is the same scan."""
        terms = [float(term) + 0.0 for term in np.ravel(self.distortion)]
        while terms and not terms[-1]:
            terms.pop()
        if len(terms) > len(COEFFICIENTS):
            raise ValueError(f"distortion has at most the terms {', '.join(COEFFICIENTS)}")
        object.__setattr__(self, "distortion", tuple(terms))

    def rays(self, shape: tuple[int, ...], row: Array, column: Array) -> tuple[Array, Array]:
        """x / z and y / z at these pixels of a frame. NaN where the lens's model doesn't reach."""
        if not self.distortion:
            return (column - self.cx) / self.fx, (row - self.cy) / self.fy
        rays = _all_rays(self, shape).take(row * shape[1] + column)
        return rays.real, rays.imag


_kept: dict[tuple[Intrinsics, tuple[int, ...]], Array] = {}


def _all_rays(camera: Intrinsics, shape: tuple[int, ...]) -> Array:
    """(pixels,) as x + iy. A camera's are solved once, and room is kept for one whole scan."""
    if (rays := _kept.get((camera, shape))) is not None:
        return rays
    rays = np.empty(shape[0] * shape[1], np.complex64)
    for start in range(0, len(rays), _BLOCK):
        row, column = np.divmod(np.arange(start, min(start + _BLOCK, len(rays))), shape[1])
        seen = (column - camera.cx) / camera.fx + 1j * ((row - camera.cy) / camera.fy)
        rays[start : start + _BLOCK] = _undistorted(seen, camera.distortion)
    sizes = [len(each) for each in (*_kept.values(), rays)]
    if len(sizes) > MAX_VIEWS or sum(sizes) > MAX_SURFACE_POINTS:
        _kept.clear()
    _kept[camera, shape] = rays
    return rays


@np.errstate(all="ignore")
def _undistorted(seen: Array, terms: tuple[float, ...]) -> Array:
    """The radial part is inverted by a table, and the small tangential part by iteration."""
    k1, k2, p1, p2, k3, k4, k5, k6 = terms + (0.0,) * (len(COEFFICIENTS) - len(terms))
    gain = np.polyval([k3, k2, k1, 1], _RADII**2) / np.polyval([k6, k5, k4, 1], _RADII**2)
    # Past the radius at which the polynomial turns back, no ray or a wrong one would be found.
    reach = 1 + int(np.argmin(np.append(np.diff(_RADII * gain) > 0, False)))
    radii, shrink = (_RADII * gain)[:reach], 1 / gain[:reach]
    rays, tangential = np.zeros_like(seen), complex(p2, p1)
    for _ in range(_ROUNDS):
        radial = seen - 2 * tangential * np.abs(rays) ** 2 - tangential.conjugate() * rays**2
        before, rays = rays, radial * np.interp(np.abs(radial), radii, shrink, right=np.nan)
        if not (np.abs(rays - before) > _SETTLED).any():
            break
    return np.where(np.abs(rays - before) <= _SETTLED, rays, complex(np.nan, np.nan))
