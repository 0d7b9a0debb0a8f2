"""The process in control, which a chart holds new parts against. Nothing here ever moves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg

from varisource.errors import FitError, VarisourceError
from varisource.scans import LARGEST_READING, Array
from varisource.spc.charts.constants import d2
from varisource.spc.charts.subgroups import Spread, Subgroups
from varisource_schemas.charts import MAX_SUBGROUP

MOVING_RANGE = "mean moving range / d2"
_ESTIMATORS = {"range": "mean subgroup range / d2", "deviation": "mean subgroup deviation / c4"}
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Process:
    """One variable. Limits use `within`, which a drift during the baseline doesn't widen."""

    centre: float
    within: float
    overall: float
    estimator: str  # of `within`

    def __post_init__(self) -> None:
        if not (np.isfinite(self.centre) and 0 < self.within < np.inf):
            raise FitError(
                f"A centre of {self.centre:g} and a sigma of {self.within:g} give no limits. "
                "Give a finite centre and a sigma above 0."
            )

    @classmethod
    def known(cls, centre: float, sigma: float) -> Self:
        return cls(centre, sigma, sigma, "given")

    @classmethod
    def fit(cls, baseline: Any, subgroup: int = 1, spread: Spread = "range") -> Self:
        """`baseline` (parts,) is in order of time, with NaN for a missing reading."""
        values = as_readings(baseline)
        check_subgroup(subgroup)
        if subgroup == 1:
            estimates, estimator = np.abs(np.diff(values)) / d2(2), MOVING_RANGE
        else:
            groups, estimator = Subgroups.of(values, subgroup), _ESTIMATORS[spread]
            estimates = groups.spreads(spread) / groups.spread_moments(spread)[0]
        if np.isnan(estimates).all():
            where = "in a row" if subgroup == 1 else "in one subgroup"
            raise FitError(f"The baseline has no two readings {where}. Give more parts.")
        centre, within = float(np.nanmean(values)), float(np.nanmean(estimates))
        if within <= max(_ROUNDING * abs(centre), 1 / LARGEST_READING):
            raise FitError(
                "The baseline is constant from part to part, so its limits would have no width. "
                "Check the gauge's resolution, or chart something that varies."
            )
        return cls(centre, within, float(np.nanstd(values, ddof=1)), estimator)


@dataclass(frozen=True, eq=False)
class JointProcess:
    """Several variables. `parts` and `subgroups` are the baseline's, where it was estimated."""

    centre: Array  # (variables,)
    covariance: Array  # (variables, variables)
    parts: int | None = None
    subgroups: int = 1  # each has a mean of its own, about which the covariance was taken

    def __post_init__(self) -> None:
        if self.parts is not None:
            _require_parts(self.parts, self.subgroups, len(self.centre))
        sigmas = np.sqrt(np.diag(self.covariance).clip(min=0))
        if not (varying := sigmas > _ROUNDING * np.abs(self.centre)).all():
            raise FitError(
                f"Variable {varying.argmin() + 1} is constant in the baseline, so it gives no "
                "limits. Leave it out."
            )
        if np.linalg.eigvalsh(self.covariance / np.outer(sigmas, sigmas))[0] < 1e-12:
            raise FitError("One variable follows from the others in the baseline. Leave it out.")

    @classmethod
    def known(cls, centre: Any, covariance: Any) -> Self:
        return cls(np.asarray(centre, np.float64), np.asarray(covariance, np.float64))

    @classmethod
    def fit(cls, baseline: Any, subgroup: int = 1) -> Self:
        """`baseline` is (parts, variables). A part that lacks one reading is left out whole."""
        values = as_readings(baseline, joint=True)
        check_subgroup(subgroup)
        groups = Subgroups.of(values, subgroup if subgroup > 1 else max(len(values), 1))
        parts, count = int(groups.sizes.sum()), max(int((groups.sizes > 0).sum()), 1)
        _require_parts(parts, count, values.shape[1])
        offsets = groups.offsets.reshape(-1, values.shape[1])
        return cls(np.nanmean(values, axis=0), offsets.T @ offsets / (parts - count), parts, count)

    @property
    def estimator(self) -> str:
        if self.parts is None:
            return "given"
        return "sample covariance" if self.subgroups == 1 else "pooled covariance within subgroups"

    def standardised(self, values: Array) -> Array:
        """(parts, variables), uncorrelated and of variance 1."""
        if values.shape[1] != len(self.centre):
            raise VarisourceError(
                f"The chart is of {len(self.centre)} variables, but the parts have "
                f"{values.shape[1]}."
            )
        return np.asarray((values - self.centre) @ self._whitening.T)

    @cached_property
    def _whitening(self) -> Array:
        root = np.linalg.cholesky(self.covariance)
        return np.asarray(linalg.solve_triangular(root, np.eye(len(root)), lower=True))


def as_readings(values: Any, joint: bool = False) -> Array:
    """A copy with NaN for all that is no reading, and for the whole row if `joint`."""
    readings = np.array(values, dtype=np.float64)
    if readings.ndim != 1 + joint:
        wanted = "a table of parts × variables" if joint else "one value for each part"
        raise VarisourceError(f"Expected {wanted}, got the shape {readings.shape}.")
    sound = np.abs(readings) <= LARGEST_READING
    readings[~(sound.all(axis=1) if joint else sound)] = np.nan
    return readings


def check_subgroup(size: int, least: int = 1) -> None:
    if size not in range(least, MAX_SUBGROUP + 1):
        raise VarisourceError(f"A subgroup must have {least} to {MAX_SUBGROUP} parts, not {size}.")


def _require_parts(parts: int, subgroups: int, variables: int) -> None:
    if parts - subgroups <= variables:
        raise FitError(
            f"The baseline's {parts} parts can't support {variables} variables. Give at least "
            f"{variables + subgroups + 1} parts, or fewer variables."
        )
