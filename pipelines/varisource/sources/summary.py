"""What a fitted model says about its sources and about itself."""

from pydantic import BaseModel, ConfigDict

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
    pca_curve: list[float]  # and with as many principal components
    notes: list[str]
    provisional: bool
    review: BaselineReview | None = None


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
