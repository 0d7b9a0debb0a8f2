"""How far each source's chart has moved, in its own coordinate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import trim_mean

from varisource.calibration.in_control import InControl
from varisource.scans import Array
from varisource.scoring.readings import Readings
from varisource.spc.causes import leads
from varisource.spc.causes.cases import Case, level_before
from varisource.spc.watch.cusum_set import SETTLING_PARTS
from varisource_schemas.diagnoses import Move

_TRIM = 0.1
_SPILL = 0.25  # how much of a change a model typically puts down to each other source


@dataclass(frozen=True)
class Levels:
    """Charted coordinates (sources,) of the typical part."""

    usual: Array  # but for a source that stands still under an earlier alarm
    before: Array  # just before the change, which differs only if that came on top of another
    after: Array
    moves: list[Move]  # without words
    on_top: bool = False  # whether a source that already stood off has moved with the change

    @classmethod
    def of(
        cls, reference: InControl, numbers: list[int], case: Case, readings: Readings, sizes: Array
    ) -> Self:
        """`sizes` (sources,) say how much one σ of each changes a part."""
        changed, shape = case.changed, case.onset.shape(len(readings))
        early = changed[changed <= max(case.raised, changed[0]) + SETTLING_PARTS]
        usual, before, shifts, trust = np.zeros((4, len(numbers)))
        moves: list[Move] = []
        on_top, spreads = False, _own_spreads(reference, case, readings)
        for column, behaviour in enumerate(reference.sources):
            values = leads.in_sigmas(readings.coordinates[:, column], behaviour)
            level = level_before(values, case.group, case.onset.start)
            stood = level
            if column in case.earlier.statistics:
                stood += case.earlier.level(np.where(case.group, values - level, np.nan))
            level = stood if column in case.earlier.still else level
            on_top |= stood != level
            values = values - level
            usual[column], before[column] = behaviour.mean + behaviour.overall * np.r_[level, stood]
            leading = column == case.lead.column
            size = float(trim_mean(values[changed], _TRIM))
            if leading and case.onset.ramp > 1:
                size += case.onset.size * (1 - shape[changed].mean())  # where the drift has got to
            evidence = len(early) * (np.median(values[early]) / behaviour.inertia) ** 2 / 2
            clear = leading or (evidence >= leads.CLEAR and column not in case.earlier.still)
            shifts[column], trust[column] = size, clear
            if clear:
                left = values[changed] - size * shape[changed]
                move = Move(
                    source=numbers[column],
                    before=usual[column],
                    after=usual[column] + size * behaviour.overall,
                    sigmas=size / spreads[column],
                    scatter=np.abs(left).mean() * np.sqrt(np.pi / 2) / spreads[column],
                    words="",
                )
                moves.insert(0 if leading else len(moves), move)
        # What another source shows is partly the change, and partly chance in so few parts.
        spill = (_SPILL * np.abs(shifts * sizes * trust).max() / sizes) ** 2
        sigmas, inertias = np.array([(each.overall, each.inertia) for each in reference.sources]).T
        trust = np.maximum(trust, spill / (spill + inertias**2 / len(changed)))
        return cls(usual, before, usual + trust * shifts * sigmas, moves, on_top)


def _own_spreads(reference: InControl, case: Case, readings: Readings) -> Array:
    """(statistics,): where the change is in one cavity, its σ over that of all parts."""
    for groups in reference.groups:
        if not case.group.all() and groups.tag == case.suspects[0].tag:
            (code,) = groups.codes(readings[case.changed[:1]])
            if code >= 0:
                return np.asarray(np.divide(groups.sigmas[code], groups.pooled[1]))
    return np.ones(len(reference.statistics))
