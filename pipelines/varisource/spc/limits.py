"""Limits for single parts, from statistics of good parts that the fit did not see."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from varisource.scans import Array

FALSE_FLAG_RATE = 0.0027
_MISSING_MARGIN = 0.05
_GAP_MARGIN = 0.15


class Limits(BaseModel):
    """A part is flagged outside `length`, or above any other limit that is a single number.

    `sources` are the limits of each source's own chart, in the order of the model's sources.
    """

    model_config = ConfigDict(frozen=True)

    t2: float
    residual: float
    missing: float
    gap: float
    length: tuple[float, float] | None  # where curves vary in length
    sources: list[tuple[float, float]]
    centre: list[float]
    covariance: list[list[float]]
    local: float | None = None  # on surfaces, for the strength of the most unusual patch
    bare: float | None = None  # and for the share of the whole surface with no reading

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
    ) -> Self:
        """`baseline` and `unseen` are coordinates (parts, sources); `residuals` and `local` are
        of unseen parts too."""
        centre = baseline.mean(axis=0)
        covariance = np.atleast_2d(np.cov(baseline, rowvar=False))
        rate = FALSE_FLAG_RATE / (2 + (lengths is not None) + (local is not None))
        # Coordinates that helped to set the covariance look too tame by about this factor.
        optimism = (len(baseline) + 1) / (len(baseline) - len(centre) - 2)
        return cls(
            t2=optimism * upper_limit(hotelling_t2(unseen, centre, covariance), rate),
            residual=np.sqrt(upper_limit(residuals**2, rate)),
            missing=min(upper_limit(missing, rate) + _MISSING_MARGIN, (1 + np.median(missing)) / 2),
            gap=min(upper_limit(gaps, rate) + _GAP_MARGIN, max(gaps.max() + _GAP_MARGIN, 0.5)),
            length=None if lengths is None else _two_sided(lengths, rate / 2),
            sources=[_two_sided(column, FALSE_FLAG_RATE / 2) for column in unseen.T],
            centre=centre.tolist(),
            covariance=covariance.tolist(),
            bare=None if bare is None else upper_limit(bare, rate) + _MISSING_MARGIN,
            # Even without noise, a patch must stand out from what good parts have.
            local=None if local is None else max(np.sqrt(upper_limit(local**2, rate)), 1),
        )

    def rearranged(self, order: Array, signs: Array) -> Self:
        """For the coordinates `(coordinates * signs)[:, order]`."""
        bounds = np.sort(np.array(self.sources) * signs[:, None], axis=1)
        covariance = np.array(self.covariance) * np.outer(signs, signs)
        return self.model_copy(
            update={
                "sources": [(low, high) for low, high in bounds[order].tolist()],
                "centre": (np.array(self.centre) * signs)[order].tolist(),
                "covariance": covariance[np.ix_(order, order)].tolist(),
            }
        )

    def t2_of(self, coordinates: Array) -> Array:
        return hotelling_t2(coordinates, np.array(self.centre), np.array(self.covariance))


def hotelling_t2(coordinates: Array, centre: Array, covariance: Array) -> Array:
    offsets = coordinates - centre
    return np.asarray(np.einsum("np,np->n", offsets @ np.linalg.inv(covariance), offsets))


def upper_limit(values: Array, rate: float) -> float:
    """The value that a new draw exceeds with probability `rate`, for a χ²-like statistic.

    A plain quantile of a few hundred values is far too low that far out. This takes the
    largest values as an exponential tail, and allows for the error in its scale, so that a
    small baseline gets wider limits. A heavier tail falls back on the observed quantile.
    """
    ordered = np.sort(values)[::-1]
    count = min(round(2 * np.sqrt(len(ordered))), len(ordered) - 1)
    excess = (ordered[:count] - ordered[count]).sum()
    reach = ((count + 1) / (len(ordered) + 1) / rate) ** (1 / count) - 1
    limit = ordered[count] + excess * reach
    expected_above = int(rate * (len(ordered) + 1))
    return float(max(limit, ordered[expected_above - 1]) if expected_above > 1 else limit)


def _two_sided(values: Array, rate: float) -> tuple[float, float]:
    """Each side gets its own tail, so that a skewed source is not cut short."""
    middle = float(np.median(values))
    below, above = (
        np.sqrt(upper_limit(np.maximum(side * (values - middle), 0) ** 2, rate)) for side in (-1, 1)
    )
    return middle - below, middle + above
