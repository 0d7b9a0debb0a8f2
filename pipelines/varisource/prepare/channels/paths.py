"""A curve that doubles back is modelled along its path, with x as a channel beside z."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from varisource.paths import is_path
from varisource.scans import Scan, mask_no_readings
from varisource.units import ALONG_THE_PATH
from varisource_schemas.channels import Channel
from varisource_schemas.recipe import RecipeOptions

_SAMPLE_PARTS = 200
_LEAST_SHARE = 0.25  # of the parts; fewer are odd parts of an ordinary profile


def find_paths(scans: Sequence[Scan], options: RecipeOptions) -> list[str]:
    """The curves that are paths in this baseline: channels by name, or "" for the one profile."""
    sample = scans[:: len(scans) // _SAMPLE_PARTS + 1]
    found = [
        name.casefold()
        for scan in sample
        for name, own in scan.curves.items()
        if own.x is not None
        and is_path(
            np.asarray(own.x, float),
            mask_no_readings(own.z, options.builtin_codes, options.no_reading),
        )
    ]
    return [
        name for name in dict.fromkeys(found) if found.count(name) >= _LEAST_SHARE * len(sample)
    ]


def unfolded(scan: Scan, paths: Collection[str]) -> Scan:
    """With each of `paths` as a channel over the share of its points, and their x as another.

    Stretching loses nothing here, since x says where each point lay.
    """
    channels = dict(scan.channels)
    positions: dict[str, Channel] = {}
    for name, own in scan.curves.items():
        if name.casefold() in paths and own.x is not None:
            along = np.linspace(0, 100, len(own.z))
            channels[name or "z"] = Channel(own.z, along, own.unit, ALONG_THE_PATH)
            positions.setdefault("x", Channel(own.x, along, own.x_unit, ALONG_THE_PATH))
    return replace(scan, channels=positions | channels) if positions else scan
