"""What a fitted model says about its sources and about itself."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from varisource.models.base import Autoencoder
from varisource.rows import batches
from varisource.scans import Array
from varisource.sources.readouts import Readout
from varisource_schemas.reviews import BaselineReview

STABLE_ENOUGH = 0.95
SETTLED_PARTS = 200


class Source(BaseModel):
    model_config = ConfigDict(frozen=True)

    number: int
    name: str
    share: float  # of the baseline's variation; the sources and the residual add up to 1
    sigma: float  # standard deviation of the coordinate, in the scan's unit
    span: tuple[float, float]  # the baseline's lowest and highest coordinate
    readouts: list[Readout]  # per sigma
    distinctness: float  # 1 where no mix of the other sources can imitate its effect, 0 at worst
    stability: float | None  # rank correlation with refits; None if the method doesn't refit
    confused_with: int | None  # the source that it can't be told from

    @property
    def uncertain(self) -> bool:
        return self.stability is not None and self.stability < STABLE_ENOUGH


class LeftOut(BaseModel):
    model_config = ConfigDict(frozen=True)

    row: int
    part_id: str | None
    reason: str


class Summary(BaseModel):
    model_config = ConfigDict(frozen=True)

    baseline_parts: int
    left_out: list[LeftOut]
    unexplained: float  # share of the variation, on held-out parts
    error_curve: list[float]  # that share with 1, 2, ... sources, where the method searched
    pca_curve: list[float] = []  # and with as many principal components; older files have none
    notes: list[str]
    provisional: bool
    review: BaselineReview | None = None  # the earliest files have none


def distinctness(autoencoder: Autoencoder, codes: Array) -> Array:
    """(sources,): the sine of the angle between a source's tangent and the others' span."""
    count = np.clip(2**22 // autoencoder.decode(codes[:1]).size // codes.shape[1], 10, 100)
    sample = codes[:: max(1, len(codes) // count)]
    steps = np.diag(1e-3 * codes.std(axis=0))
    tangents = np.stack(
        [autoencoder.decode(sample + step) - autoencoder.decode(sample - step) for step in steps], 1
    )
    tangents /= np.linalg.norm(tangents, axis=2, keepdims=True).clip(min=1e-300)
    inverse = np.linalg.inv(tangents @ tangents.mT + 1e-9 * np.eye(len(steps)))
    return np.asarray((np.diagonal(inverse, axis1=1, axis2=2) ** -0.5).mean(axis=0).clip(0, 1))


def effect_sizes(autoencoder: Autoencoder, codes: Array) -> Array:
    """(sources,): how far parts move when they swap one code, Jansen's total-effect estimate.

    The coordinates' variances would overrate a curved source, whose arcs exceed its chords.
    """
    # Few parts are paired several times over, or the shares would hang on one pairing.
    rng, n_features = np.random.default_rng(0), autoencoder.decode(codes[:1]).size
    pairs = int(np.clip(2**25 // n_features, 500, 4000))
    own = np.resize(np.arange(len(codes)), pairs)
    other = rng.permutation(own)
    totals = np.zeros(codes.shape[1])
    for rows in batches(pairs, n_features):
        sample, swapped = codes[own[rows]], codes[other[rows]]
        shapes = autoencoder.decode(sample)
        for source, one in enumerate(np.eye(len(totals), dtype=bool)):
            moved = autoencoder.decode(np.where(one, swapped, sample)) - shapes
            totals[source] += np.einsum("nm,nm->", moved, moved)
    return totals / (pairs * n_features)


def write_notes(
    sources: list[Source], n_parts: int, left_out: list[LeftOut], review: BaselineReview | None
) -> list[str]:
    notes = []
    if n_parts < SETTLED_PARTS:
        notes.append(
            f"The baseline has only {n_parts} parts, so the model is provisional and its limits "
            f"are wide. Fit again with {SETTLED_PARTS} or more."
        )
    if review and not review.stable:
        more = f", and {len(review.spans) - 1} more" if len(review.spans) > 1 else ""
        notes.append(
            f"The baseline was not stable, so the model is provisional and its limits may be too "
            f"wide: {review.spans[0].reason}{more}. See the baseline review."
        )
    if left_out:
        notes.append(
            f"Left out of the baseline: {len(left_out):,} of {n_parts + len(left_out):,} parts."
        )
    pairs = {tuple(sorted((s.number, s.confused_with))) for s in sources if s.confused_with}
    notes += [
        f"Sources {first} and {second} can't be told apart from these scans: each may be a mix of "
        "the same causes, so read them together."
        for first, second in sorted(pairs)
    ]
    notes += [
        f"Source {source.number} changes when the model is refitted, so its meaning is uncertain."
        for source in sources
        if source.uncertain and not any(source.number in pair for pair in pairs)
    ]
    return notes
