"""Limits for single parts, from statistics of good parts that the fit did not see."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import ConfigDict

from varisource.calibration.in_control import InControl
from varisource.models.misfit import Corrected
from varisource.numerics.packing import Groups, unpack_arrays
from varisource.numerics.tails import shared_rate, two_sided, upper_limit
from varisource.prepare.profiles.spikes import largest_usual
from varisource.scans import Array
from varisource.scoring import linear_projection
from varisource.scoring.scorer import Scoring
from varisource.scoring.severity import fit_scale
from varisource.scoring.standardisation import ResidualStandardisation
from varisource.scoring.statistics import STATISTICS, FlagLimits, Scores, hotelling_t2
from varisource_schemas.sizes import DEFAULT_FLAG_RATE

_MISSING_MARGIN = 0.05
_GAP_MARGIN = 0.15
# Twice the least that counts: a baseline with no stray can't rule out a rare one that barely does.
_WEAKEST_STRAYS = 2.0


class Limits(FlagLimits):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    reference: InControl  # how good parts behave over time
    flag_rate: float = DEFAULT_FLAG_RATE
    # Of limits that were taken anew: the shape's correction and the residuals' standardisation.
    arrays: bytes = b""

    @classmethod
    def fit(
        cls,
        baseline: Scores,
        unseen: Scores,
        to_come: Array,
        lengths_vary: bool,
        flag_rate: float,
        reference: InControl,
        n_channels: int = 0,
    ) -> Self:
        """`to_come` (many, sources) are coordinates as new parts will have them. Its first rows
        are those of `unseen`, whose `local` may go on to more parts."""
        coordinates = baseline.coordinates[baseline.scored]
        count, centre = len(unseen.residual), coordinates.mean(axis=0)
        covariance = np.atleast_2d(np.cov(coordinates, rowvar=False))
        t2 = hotelling_t2(to_come, centre, covariance)
        t2[:count] = hotelling_t2(to_come[:count], centre, covariance, unseen.blur)
        t2 = _as_new(t2, len(coordinates))
        together = [t2[:count], unseen.standardised, unseen.local[:count]]
        length_rate = lengths_vary * flag_rate / (len(together) + 1)
        rate = shared_rate(together, flag_rate - length_rate)
        missing, gaps, bare = baseline.missing, baseline.gap, baseline.bare
        strays, lengths = baseline.strays[:, 0], baseline.length[np.isfinite(baseline.length)]
        usual = upper_limit(missing, rate)
        half_of_the_rest = (1 - np.median(missing)) / 2 / max(n_channels, 1)
        most_missing = min(usual + _MISSING_MARGIN, 1 - half_of_the_rest)
        if n_channels:  # a lost channel must pass the limit, unless good parts lack as much
            most_missing = min(most_missing, max(usual + 0.1 / n_channels, 0.9 / n_channels))
        straight = linear_projection.bounds(baseline.straight)
        if any(each.hold for each in reference.sources):
            readings = baseline.straight[baseline.scored]
            straight = linear_projection.bounds_with(readings, coordinates, to_come)
        limits = cls(
            t2=upper_limit(t2, rate),
            residual=np.sqrt(upper_limit(unseen.standardised**2, rate)),
            # Even without noise, a place must stand out from what good parts have.
            local=max(np.sqrt(upper_limit(unseen.local**2, rate)), 1),
            missing=most_missing,
            gap=min(upper_limit(gaps, rate) + _GAP_MARGIN, max(gaps.max() + _GAP_MARGIN, 0.5)),
            length=two_sided(lengths, length_rate / 2) if lengths_vary and len(lengths) else None,
            bare=None if np.isnan(bare).any() else upper_limit(bare, rate) + _MISSING_MARGIN,
            strays=None
            if np.isnan(strays).any()
            else max(largest_usual(strays[strays > 0], len(strays)), _WEAKEST_STRAYS),
            straight=straight,
            sources=[two_sided(column, flag_rate / 2) for column in to_come.T],
            centre=centre.tolist(),
            covariance=covariance.tolist(),
            reference=reference,
            flag_rate=flag_rate,
        )
        multiples = {each.name: each.multiple_of_limit for each in STATISTICS}
        good = {
            "t2": np.sqrt(t2 / limits.t2),
            **{name: multiples[name](unseen, limits) for name in ("residual", "local")},
            **{name: multiples[name](baseline, limits) for name in ("length", "strays")},
        }
        severities = {name: fit_scale(values, rate) for name, values in good.items()}
        return limits.model_copy(update={"severities": severities})

    @cached_property
    def groups(self) -> Groups:
        return unpack_arrays(self.arrays) if self.arrays else {}

    def scoring(self, own: Scoring) -> Scoring:
        """The scoring that these limits were set for, from the model's `own`."""
        if not self.arrays:
            return own
        return replace(
            own,
            autoencoder=Corrected(own.autoencoder, **self.groups["correction"]),
            standardisation=ResidualStandardisation.from_state(own.recipe, self.groups),
        )

    def rearranged(self, order: Array, factors: Array) -> Self:
        """For the coordinates `(coordinates * factors)[:, order]`."""
        bounds = np.sort(np.array(self.sources) * factors[:, None], axis=1)
        covariance = np.array(self.covariance) * np.outer(factors, factors)
        return self.model_copy(
            update={
                "sources": [(low, high) for low, high in bounds[order].tolist()],
                "centre": (np.array(self.centre) * factors)[order].tolist(),
                "covariance": covariance[np.ix_(order, order)].tolist(),
                "accepted": [each.rearranged(order, factors) for each in self.accepted],
                "reference": self.reference.rearranged(order, factors),
            }
        )


def _as_new(t2: Array, parts: int) -> Array:
    """What each would be if it had not helped to set the centre and the covariance."""
    leverage = (parts * t2 / (parts - 1) ** 2).clip(max=0.9)
    return np.asarray(t2 * parts**2 * (parts - 2) / (parts - 1) ** 3 / (1 - leverage))
