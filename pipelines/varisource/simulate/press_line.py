"""A virtual press that seats bushes, until its holding pressure rises."""

from datetime import timedelta

import numpy as np
from scipy.special import expit

from varisource.scans import Array, Scan
from varisource.simulate.drifting import DriftingLine
from varisource_schemas.channels import Channel

PRESSURE, SPEED, HUMIDITY = "holding_pressure [bar]", "ram_speed [mm/s]", "humidity [%]"
# Each setting's usual value, how its log scatters, and how the truth scatters about the log.
_SETTINGS = {PRESSURE: (180.0, 6.0, 1.0), SPEED: (20.0, 0.4, 0.1)}
_SECONDS = np.linspace(0, 1.98, 100)
_CONTACT_MM, _SEAT_MM, _RELEASE_S = 6.0, 20.0, 1.7
_KN_PER_BAR, _KN_PER_MM = 0.1, 40.0  # of the cylinder, and the frame's stiffness
_FRICTION_KN, _FIT_SCATTER = 7.0, 0.06
_NOISE_KN, _NOISE_MM = 0.05, 0.01


class PressLine(DriftingLine):
    """Force in kN and travel in mm, over 2 s. The holding pressure and the ram's speed are logged,
    the tightness of the fit is not, and the humidity does nothing.

    The pressure drifts by `drift` bar. Its log shows that, unless `valve_fails`. Add to
    `settings` to turn a knob.
    """

    letter, parts_per_lot, drift, pace = "P", 500, 12.0, timedelta(seconds=0.25)

    def __init__(
        self,
        steady_parts: int,
        drifting_parts: int,
        made: int = 0,
        seed: int = 0,
        *,
        valve_fails: bool = False,
    ) -> None:
        super().__init__(steady_parts, drifting_parts, made, seed)
        self.valve_fails = valve_fails
        self.settings = {tag: usual for tag, (usual, _, _) in _SETTINGS.items()}

    def _scan(self, numbers: Array, drifted: Array) -> list[Scan]:
        rng, count = self._rng, len(numbers)
        logged, true = {HUMIDITY: rng.normal(45, 5, count)}, {}
        for tag, (_, scatter, error) in _SETTINGS.items():
            logged[tag] = rng.normal(self.settings[tag], scatter, count)
            true[tag] = rng.normal(logged[tag], error)
        true[PRESSURE] += self.drift * drifted
        logged[PRESSURE] += self.drift * drifted * (not self.valve_fails)
        fit = rng.normal(1, _FIT_SCATTER, count)
        forces, travels = _stroke(true[PRESSURE][:, None], true[SPEED][:, None], fit[:, None])
        forces, travels = rng.normal(forces, _NOISE_KN), rng.normal(travels, _NOISE_MM)
        return [
            Scan(
                tags={tag: round(float(values[row]), 2) for tag, values in logged.items()},
                channels={
                    "force": Channel(forces[row], _SECONDS, "kN", "s"),
                    "travel": Channel(travels[row], _SECONDS, "mm", "s"),
                },
            )
            for row in range(count)
        ]


def _stroke(pressure: Array, speed: Array, fit: Array) -> tuple[Array, Array]:
    """The force and the travel (parts, points), from causes (parts, 1). Friction grows as the bush
    goes in. Once it is seated the cylinder's whole force builds up, and springs the frame."""
    free = speed * _SECONDS
    depth = _SEAT_MM - 0.4 * np.logaddexp(0, (_SEAT_MM - free) / 0.4)
    engaged = 0.5 * np.logaddexp(0, (depth - _CONTACT_MM) / 0.5) / (_SEAT_MM - _CONTACT_MM)
    friction = _FRICTION_KN * fit * engaged ** (0.8 / fit)
    seated = expit((_SECONDS - _SEAT_MM / speed - 0.12) / 0.04)
    force = friction + seated * (_KN_PER_BAR * pressure - friction)
    force *= expit((_RELEASE_S - _SECONDS) / 0.03)
    return force, depth + force / _KN_PER_MM
