"""How often a source's leading read-out is right, on the true paths of drawn shapes' causes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from varisource.simulate.family import DrawnShape, Movement, draw_shape
from varisource.sources.profile_readouts import measure
from varisource.sources.readouts import Readout

_SEEDS = range(500, 700)
_KINDS = {"place": "shift", "size": "height", "gain": "height", "stretch": "width"}
# The width that a read-out states, over the feature's parameter. Others have no one such width.
WIDTHS = {"step": 1.1, "bead": 1.665, "groove": 1, "gap": 2, "ramp": 2.4, "plateau": 2.82}
WIDTHS |= {"rise": 4.39, "decay": 1.39}


def judge_names(seeds: Iterable[int]) -> dict[str, float]:
    """The shares of causes with the right kind; the right place too; and its size within 10%."""
    verdicts = []
    for shape in map(draw_shape, seeds):
        for cause, alone in zip(shape.causes, np.eye(shape.n_sources), strict=True):
            path = shape.clean(np.outer(np.linspace(-0.5, 0.5, 17), alone))
            leading = measure(shape.x, path, np.ones(len(path)))[0]
            verdicts.append(max(_judge(leading, shape, *each) for each in cause.items()))
    shares = dict(zip(("kind", "place", "size"), np.mean(verdicts, axis=0).tolist(), strict=True))
    return shares | {"causes": len(verdicts)}


def _judge(found: Readout, shape: DrawnShape, movement: Movement, true: float) -> tuple[bool, ...]:
    index, kind = movement
    right_kind = _KINDS.get(found.kind, found.kind) == _KINDS.get(kind, kind)
    if kind in ("size", "gain"):
        effect = replace(shape, causes=({movement: true},)).effects()
        true = np.ptp(effect) if kind == "size" else np.abs(effect).max()
    if index is None:
        placed = found.at is None
    else:
        feature = shape.features[index]
        placed = found.at is not None and abs(found.at - feature.place) <= max(
            2 * feature.width, 0.03
        )
        true *= feature.width * WIDTHS.get(feature.kind, np.nan) if kind == "width" else 1
    placed &= right_kind
    return right_kind, placed, placed and abs(abs(found.amount / true) - 1) <= 0.1


def main(parts: list[str]) -> None:
    found = judge_names(_SEEDS)
    print(f"Of {found.pop('causes')} causes, the leading read-out is right in")
    for what, share in found.items():
        print(f"  {what}: {share:.0%}")
