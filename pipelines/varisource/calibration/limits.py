"""Limits for single parts, from statistics of good parts that the fit did not see."""

from typing import Self

import numpy as np

from varisource.calibration.in_control import InControl
from varisource.numerics.tails import shared_rate, two_sided, upper_limit
from varisource.scans import Array
from varisource.scoring.statistics import FlagLimits, hotelling_t2

FALSE_FLAG_RATE = 0.0027
_MISSING_MARGIN = 0.05
_GAP_MARGIN = 0.15
_SHARE_BY_PARTS = (200, 1000, 3000), (0.4, 0.77, 1.0)
_FEW_PARTS, _WIDEST = 70, 1.35


class Limits(FlagLimits):
    reference: InControl  # how good parts behave over time

    @classmethod
    def fit(
        cls,
        baseline: Array,
        unseen: Array,
        residuals: Array,
        missing: Array,
        gaps: Array,
        lengths: Array | None,
        local: Array | None = None,
        bare: Array | None = None,
        *,
        blur: Array | None = None,
        reference: InControl,
    ) -> Self:
        """`baseline` and `unseen` are coordinates (parts, sources). `residuals`, `local` and
        `blur` are of the first unseen parts, which may be all."""
        centre = baseline.mean(axis=0)
        covariance = np.atleast_2d(np.cov(baseline, rowvar=False))
        t2 = hotelling_t2(unseen, centre, covariance)
        t2[: len(residuals)] = hotelling_t2(unseen[: len(residuals)], centre, covariance, blur)
        together = [t2[: len(residuals)], residuals, *([] if local is None else [local])]
        # Held-out parts still helped to choose the sources, which matters where they are few.
        total = FALSE_FLAG_RATE * float(np.interp(len(baseline), *_SHARE_BY_PARTS))
        length_rate = 0 if lengths is None else total / (len(together) + 1)
        rate = shared_rate(together, total - length_rate)
        # Coordinates that helped to set the covariance look too tame by about this factor.
        optimism = (len(baseline) + 1) / (len(baseline) - len(centre) - 2)
        # A few parts leave the ends of the sources unseen, and no tail of theirs foretells those.
        wider = min(1 + (_FEW_PARTS * reference.inertia / len(baseline)) ** 2, _WIDEST)
        usual, highest = np.median(residuals), np.sqrt(upper_limit(residuals**2, rate))
        return cls(
            t2=wider**2 * optimism * upper_limit(t2, rate),
            residual=usual + wider**2 * (highest - usual),
            missing=min(upper_limit(missing, rate) + _MISSING_MARGIN, (1 + np.median(missing)) / 2),
            gap=min(upper_limit(gaps, rate) + _GAP_MARGIN, max(gaps.max() + _GAP_MARGIN, 0.5)),
            length=None if lengths is None else two_sided(lengths, length_rate / 2),
            sources=[two_sided(column, FALSE_FLAG_RATE / 2) for column in unseen.T],
            centre=centre.tolist(),
            covariance=covariance.tolist(),
            bare=None if bare is None else upper_limit(bare, rate) + _MISSING_MARGIN,
            # Even without noise, a place must stand out from what good parts have.
            local=None if local is None else max(wider * np.sqrt(upper_limit(local**2, rate)), 1),
            reference=reference,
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
                "reference": self.reference.rearranged(order, factors),
            }
        )
