"""What a fitted model says about itself and its baseline."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from varisource.calibration.accepted_words import ACCEPTED, WATCHED
from varisource.calibration.baseline import Baseline, LeftOut
from varisource.models.base import Fit
from varisource.sources.describe import share_of_variance, unexplained_by
from varisource.sources.source import Source
from varisource.tags import tag_named
from varisource_schemas.reviews import BaselineReview

SETTLED_PARTS = 200
LEFT_OUT = "Left out of the baseline: "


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
    causes: list[str] = []  # the tags that were named to steer sources

    def revised(
        self,
        sources: list[Source],
        left_out: list[LeftOut],
        review: BaselineReview | None,
        accepted: list[str] | None = None,
    ) -> Self:
        """`accepted` is what the limits accept as normal, if that has changed."""
        if accepted is None:
            accepted = [note for note in self.notes if note.startswith((ACCEPTED, WATCHED))]
        notes = _notes(sources, self.baseline_parts, left_out, review)
        notes += [*filter(None, (_if_idle(tag, sources) for tag in self.causes)), *accepted]
        return self.model_copy(update={"left_out": left_out, "review": review, "notes": notes})


def _notes(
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
        notes.append(f"{LEFT_OUT}{len(left_out):,} of {n_parts + len(left_out):,} parts.")
    pairs = {tuple(sorted((s.number, s.confused_with))) for s in sources if s.confused_with}
    notes += [
        f"Sources {first} and {second} can't be told apart from these scans: each may be a mix of "
        "the same causes, so read them together."
        for first, second in sorted(pairs)
    ]
    notes += [
        f"Source {source.number} is uncertain: the scans support other separations about as well."
        for source in sources
        if source.uncertain and not any(source.number in pair for pair in pairs)
    ]
    return notes


def _if_idle(tag: str, sources: list[Source]) -> str:
    """Why a named tag steers no source, unless it does."""
    why = "too few parts have it, or the scans show nothing of it that no other source has"
    for source in sources:
        if steering := source.steering:
            if tag_named([steering.tag], tag) == steering.tag:
                return ""
            if tag_named(others := steering.together + steering.also, tag) in others:
                why = f"the scans can't tell it from {steering.tag}, on source {source.number}"
    return f"The tag {tag} was named as a cause, but steers no source: {why}."


def summarise(
    fit: Fit,
    baseline: Baseline,
    sources: list[Source],
    review: BaselineReview,
    causes: list[str],
    straight: list[float],
) -> Summary:
    """`straight` are the errors of PCA, with 1, 2, ... components."""
    n_parts = len(baseline.vectors)
    errors = np.array([unexplained_by(fit), *straight, *fit.error_curve])
    unexplained, *curves = share_of_variance(errors, baseline.vectors).tolist()
    uncertain = any(source.uncertain for source in sources)
    return Summary(
        baseline_parts=n_parts,
        left_out=baseline.left_out,
        unexplained=unexplained,
        error_curve=curves[len(straight) :],
        pca_curve=curves[: len(straight)],
        notes=_notes(sources, n_parts, baseline.left_out, review),
        provisional=n_parts < SETTLED_PARTS or uncertain or not review.stable,
        review=review,
        causes=causes,
    )
