"""Noise in rounded readings, where most may share one value and a median says there is none.

In a cloud that was turned after rounding, it is allowed for only in removing the table.
"""

import numpy as np
from scipy.spatial import KDTree

from varisource.prepare.surfaces import planes
from varisource.prepare.surfaces.fusing import Fuser, rounded_to
from varisource.prepare.surfaces.geometry import moved
from varisource.scans import Array, Scan
from varisource_schemas.views import Cloud, DepthFrame

_NEIGHBOURS = 12


def step_of(scan: Scan, fuser: Fuser) -> float:
    """What depths or heights are rounded to, in the model's unit; next to 0 if they are not."""
    steps = [0.0]
    for view in scan.views:
        if isinstance(view, DepthFrame):
            values = view.depth
        else:
            values = view.xyz[..., 2] if isinstance(view, Cloud) else view.z
        steps.append(rounded_to(values, 40_000) * fuser.scale(view))
    return max(steps)


def step_over(plane: Array, points: Array, clearance: float) -> float:
    """The step that shows as lone readings just off a plane, as in a cloud turned after rounding.
    Unlike stray readings they are all equally far off. 0 if there are none."""
    level = moved(points, planes.levelling(plane))
    heights = level[:, 2]
    around = KDTree(level[:, :2]).query(level[:, :2], min(_NEIGHBOURS, len(level)))[1]
    flat = np.abs(heights) <= clearance
    lone = np.abs(heights[~flat & (flat[around].mean(axis=1) > 0.6)])
    if len(lone) < max(0.01 * len(points), 10):
        return 0.0
    low, middle, high = np.quantile(lone, [0.1, 0.4, 0.7])
    # The edge of a flat-topped part is as even, but its readings are few of those at its height.
    alike = (np.abs(np.abs(heights) - middle) < 0.2 * middle).sum()
    even = high - low < 0.3 * (middle - clearance)
    return float(middle) if even and len(lone) > 0.25 * alike else 0.0


def sigma_of(errors: Array, step: float) -> float:
    """A robust standard deviation, with each error spread over the step it was rounded to."""
    spread = errors + step * np.random.default_rng(0).uniform(-0.5, 0.5, len(errors))
    plain, smooth = (1.48 * float(np.median(np.abs(each))) for each in (errors, spread))
    return float(np.sqrt(max(plain**2, smooth**2 - step**2 / 12)))
