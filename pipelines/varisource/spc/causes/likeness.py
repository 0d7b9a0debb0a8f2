"""How alike two alarms of one stream look."""

import numpy as np

from varisource_schemas.diagnoses import Diagnosis

ALIKE = 0.5
_FAMILY = {"drift": "shift", "dropouts": "unscored"}


def likeness(one: Diagnosis, other: Diagnosis) -> float:
    """From 0 to 1. Most of it is the kind and direction, the rest the size and the suspects."""
    if _FAMILY.get(one.kind, one.kind) != _FAMILY.get(other.kind, other.kind):
        return 0.0
    sizes = sorted([_size(one), _size(other)])
    ours, theirs = map(_suspects, (one, other))
    shared = len(ours & theirs) / len(ours | theirs) if ours | theirs else 1.0
    details = 0.1 * (one.kind == other.kind) + 0.15 * sizes[0] / max(sizes[1], 1e-9) + 0.15 * shared
    return float(np.clip(_direction(one, other) * (0.6 + details), 0, 1))


def _direction(one: Diagnosis, other: Diagnosis) -> float:
    if one.kind == "scatter":
        return float(one.source == other.source)
    if one.kind == "residual":
        a, b = one.pattern, other.pattern
        if not (a and b and (len(a.at), a.channel) == (len(b.at), b.channel)):
            return float(a is b and bool(one.change) == bool(other.change))
        apart = np.linalg.norm(np.subtract(a.at, b.at)) / max(a.extent + b.extent, 1e-300)
        return float(np.exp(-(min(apart, 10) ** 2)) * (np.sign(a.depth) == np.sign(b.depth)))
    ours, theirs = ({move.source: move.sigmas for move in each.moves} for each in (one, other))
    if not (ours and theirs):
        return 1.0
    product = sum(size * theirs.get(source, 0) for source, size in ours.items())
    return float(
        product
        / max(np.hypot.reduce([0, *ours.values()]) * np.hypot.reduce([0, *theirs.values()]), 1e-9)
    )


def _size(found: Diagnosis) -> float:
    if found.source is not None and found.moves:
        move = found.moves[0]
        return move.scatter if found.kind == "scatter" else abs(move.sigmas)
    return found.share or found.residual_ratio or 1.0


def _suspects(found: Diagnosis) -> set[tuple[str, str]]:
    """A new lot is a new lot, whatever its number."""
    return {
        (each.tag, str(each.value) if each.kind in ("group", "event") else "")
        for each in found.suspects
    }
