"""Named groups of arrays, as safetensors bytes."""

from typing import TypeAlias

import numpy as np
import safetensors.numpy

from varisource.scans import Array

Groups: TypeAlias = dict[str, dict[str, Array]]


def flattened(groups: Groups) -> dict[str, Array]:
    return {
        f"{group}/{name}": np.array(values, order="C")
        for group, members in groups.items()
        for name, values in members.items()
    }


def pack_arrays(groups: Groups, metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.numpy.save(flattened(groups), metadata)


def unpack_arrays(content: bytes) -> Groups:
    groups: Groups = {}
    for key, values in safetensors.numpy.load(content).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = values
    return groups
