"""Making a version of a fitted model: match and compare outside the lock, number under it."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean, median

from sqlalchemy import Connection

from varisource.model import VariationModel
from varisource.scans import Scan
from varisource.sources.matching import Match, match_sources
from varisource.sources.numbering import carry_over, relabelled
from varisource_schemas.baselines import BaselineChoice, Exclusions
from varisource_schemas.models import (
    Comparison,
    Excluded,
    LeftOutScan,
    ModelDescription,
    Origin,
    Performance,
    SourceMatch,
    SourceSummary,
    VersionReview,
)
from varisource_schemas.recipe import RecipeOptions
from varisource_services.scoring import Scorer, channels_of, control_limits
from varisource_services.store import baselines, models, raw, streams
from varisource_services.store.database import Database
from varisource_services.store.streams import StreamState
from varisource_services.training import reviews

# Surfaces are read one at a time, but each model must register each.
SAMPLE_SCANS = {"profile": 500, "surface": 100}
_SAMPLE_VALUES = 2**23
_PROBE_SCANS = 5


@dataclass(frozen=True)
class Provenance:
    origin: Origin
    actor: str
    job: int | None = None
    choice: BaselineChoice | None = None
    sequences: Sequence[int] = ()  # of the scans that the fit was given, in that order


@dataclass(frozen=True)
class Draft:
    model: VariationModel
    provenance: Provenance
    matches: list[Match]
    comparison: Comparison | None
    excluded: Excluded | None


def draft(database: Database, name: str, model: VariationModel, provenance: Provenance) -> Draft:
    """Relate the model to the active one or, while none is active, to the latest."""
    with database.read() as connection:
        stream = streams.get(connection, name)
        excluded = reviews.excluded(connection, stream, provenance.job, provenance.sequences)
        other_id = stream.active_model or models.latest(connection, stream.id)
        if other_id is None:
            return Draft(model, provenance, [Match()] * model.n_sources_, None, excluded)
        size = _sample_size(database, connection, stream)
        samples = [
            _sample(database, connection, stream, sequences, size)
            for sequences in (provenance.sequences, baselines.of_model(connection, other_id))
        ]
        latest = _latest(database, connection, stream)
    *samples, latest = map(_not_lost, (*samples, latest))
    other = Scorer.load(database, other_id)
    comparison = Comparison(
        model=other_id,
        scans=len(latest),
        this=_performance(Scorer(0, model), latest),
        other=_performance(other, latest),
    )
    # The latest scans stand in for the baseline of an uploaded model.
    samples = [sample for sample in samples if sample] + ([] if all(samples) else [latest])
    matches = match_sources(model, other.model, samples)
    return Draft(model, provenance, matches, comparison, excluded)


def store(connection: Connection, stream: StreamState, new: Draft) -> int:
    """Return the version's id. Needs the stream's lock, so that no number is given out twice."""
    first_unused = max(models.source_numbers(connection, stream.id), default=0) + 1
    labels = carry_over(new.model, new.matches, first_unused)
    model = relabelled(new.model, labels)
    matches = {label.number: match for label, match in zip(labels, new.matches, strict=True)}
    description = _describe(model, new, matches, _review(connection, stream, model, new.provenance))
    model_id = models.add(connection, stream.id, description, model.to_bytes())
    sequences, unfit = new.provenance.sequences, {part.row for part in model.summary_.left_out}
    used = [sequence for row, sequence in enumerate(sequences) if row not in unfit]
    baselines.record(connection, model_id, used)
    return model_id


def latest_scans(database: Database, stream: StreamState) -> list[Scan]:
    with database.read() as connection:
        latest = _latest(database, connection, stream)
    return _not_lost(latest)


def _latest(database: Database, connection: Connection, stream: StreamState) -> list[Scan]:
    sequences = range(1, stream.last_sequence + 1)[-_sample_size(database, connection, stream) :]
    return list(raw.load(database, connection, stream, sequences).values())


def _not_lost(sample: list[Scan]) -> list[Scan]:
    """An old baseline's blobs may have been cleared away, which must not bar new models."""
    return [scan for scan in sample if raw.unless_lost(scan) is not None]


def _sample_size(database: Database, connection: Connection, stream: StreamState) -> int:
    """Fewer scans where they are long, to bound the memory."""
    latest = range(1, stream.last_sequence + 1)[-_PROBE_SCANS:]
    probed = raw.load(database, connection, stream, latest).values()
    points = max((scan.points for scan in probed), default=0)
    return min(SAMPLE_SCANS[stream.settings.kind], _SAMPLE_VALUES // max(points, 1))


def _sample(
    database: Database,
    connection: Connection,
    stream: StreamState,
    sequences: Sequence[int],
    size: int,
) -> list[Scan]:
    """At random, since every nth scan could be of one cavity."""
    chosen = sorted(Random(0).sample(sequences, min(size, len(sequences))))
    return list(raw.load(database, connection, stream, chosen).values())


def _performance(scorer: Scorer, latest: Sequence[Scan]) -> Performance | None:
    if not latest:
        return None
    scores = scorer.score(latest)
    residuals = [score.residual for score in scores if score.residual is not None]
    flagged = fmean(score.flag for score in scores)
    return Performance(flagged=flagged, residual=median(residuals) if residuals else None)


def _review(
    connection: Connection, stream: StreamState, model: VariationModel, provenance: Provenance
) -> VersionReview | None:
    """Of the model as it is numbered for the stream."""
    review, sequences = model.summary_.review, provenance.sequences
    if review is None or not sequences:
        return None
    earlier = provenance.choice.exclude if provenance.choice else Exclusions()
    return reviews.in_sequences(connection, stream, review, sequences, earlier)


def _describe(
    model: VariationModel, new: Draft, matches: dict[int, Match], review: VersionReview | None
) -> ModelDescription:
    summary, provenance, sequences = model.summary_, new.provenance, new.provenance.sequences
    sources = []
    for source in model.sources_:
        found = matches[source.number]
        match = SourceMatch(status="matched" if found.source else "new", strength=found.strength)
        fields = source.model_dump(mode="json") | {"unit": model.source_units_[source.number]}
        fields["steering_words"] = model.describe_steering(source.number)
        sources.append(SourceSummary(**fields, match=match if new.comparison else None))
    return ModelDescription(
        method=model.method,
        n_sources=model.n_sources,
        seed=model.random_state,
        recipe=model.recipe or RecipeOptions(),
        causes=None if model.causes is None else list(model.causes),
        movements=list(model.movements),
        kind=model.kind_,
        unit=model.units_.z or model.unit,
        x_unit=model.x_unit,
        channels=channels_of(model),
        origin=provenance.origin,
        created_by=provenance.actor,
        job=provenance.job,
        baseline=provenance.choice,
        baseline_parts=summary.baseline_parts,
        first_sequence=min(sequences, default=None),
        last_sequence=max(sequences, default=None),
        left_out=[
            LeftOutScan(sequence=sequences[part.row], part_id=part.part_id, reason=part.reason)
            for part in (summary.left_out if sequences else ())
        ],
        excluded=new.excluded,
        review=review,
        unexplained=summary.unexplained,
        error_curve=summary.error_curve,
        pca_curve=summary.pca_curve,
        provisional=summary.provisional,
        notes=summary.notes,
        sources=sources,
        limits=control_limits(model),
        comparison=new.comparison,
    )
