"""From the values of a PLC's nodes to a scan."""

import math
from collections.abc import Mapping
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from varisource_schemas.bridge.config import CurveNodes, OpcUaConfig
from varisource_schemas.channels import Channel
from varisource_schemas.tags import TagValue
from varisource_schemas.wire import OutgoingScan

Floats = NDArray[np.float64]


def scan_nodes(config: OpcUaConfig) -> list[str]:
    curves = [config.profile] if config.profile else config.channels.values()
    of_curves = [node for each in curves for node in (each.z, each.x, each.points) if node]
    return list(dict.fromkeys([config.part_id, *of_curves, *config.tags.values()]))


class PlcScan:
    """`values` is by node, with None for a bad quality.

    What can't be used is left out of `scan` and named in `problems`. The scan is sent all the
    same, so that the service keeps a record of the part.
    """

    def __init__(self, config: OpcUaConfig, values: Mapping[str, object]) -> None:
        self._values = values
        self.problems: list[str] = []
        part_id = self._single(config.part_id)
        z, x = self._curve(config.profile) if config.profile else ((), None)
        self.scan = OutgoingScan(
            "" if part_id is None else str(part_id),
            None,
            z,
            x,
            config.x0,
            config.dx,
            tags={name: self._single(node) for name, node in config.tags.items()},
            channels={
                name: Channel(*self._curve(nodes), nodes.unit, nodes.x_unit)
                for name, nodes in config.channels.items()
            },
        )

    def _single(self, node: str) -> TagValue | None:
        value = self._values[node]
        if isinstance(value, str):
            return value.partition("\0")[0].strip()  # a PLC pads its strings
        if isinstance(value, datetime):
            return value.isoformat()
        if isinstance(value, int | float) and math.isfinite(value):
            return value
        self.problems.append(f"{node} gave no text or number.")
        return None

    def _curve(self, nodes: CurveNodes) -> tuple[Floats, Floats | None]:
        z, x = self._array(nodes.z), self._array(nodes.x) if nodes.x else None
        room = len(z) if x is None else min(len(z), len(x))
        if room and not nodes.points:
            return z, x
        if room and nodes.points:
            if type(points := self._values[nodes.points]) is int and 0 < points <= room:
                return z[:points], None if x is None else x[:points]
            self.problems.append(f"{nodes.points} gave no number of points from 1 to {room}.")
        return np.empty(0), None

    def _array(self, node: str) -> Floats:
        value = self._values[node]
        if isinstance(value, list) and value and all(type(each) in (int, float) for each in value):
            return np.array(value, dtype=np.float64)
        self.problems.append(f"{node} gave no array of numbers.")
        return np.empty(0)
