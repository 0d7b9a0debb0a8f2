"""Gauge studies, with a stream's active model and its specifications.

The scans never pass through ingestion, so no chart, baseline or verdict can see them.
"""

from collections.abc import Sequence

from varisource.errors import VarisourceError
from varisource.prepare.channels.layout import sent_channels
from varisource.report.gauge_study import noise_figure, sheet_of
from varisource.scans import Scan
from varisource.spc.gauge_study.study import gauge_study
from varisource_schemas.gauge_studies import GaugeOptions, StoredGaugeStudy
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.scoring import Scorer, Scorers
from varisource_services.store import audit, gauge_studies, models, streams
from varisource_services.store.database import Database
from varisource_services.store.streams import StreamState
from varisource_services.studies.capability import problem_of
from varisource_services.studies.specifications import described


def scorer_for(scorers: Scorers, stream: StreamState) -> Scorer:
    if (period := streams.writable(stream).period) is None:
        raise ConflictError(
            f"Stream {stream.name!r} has no active model yet. Wait for its training."
        )
    return scorers.of(period)


def read_options_for(scorer: Scorer, channels: Sequence[str]) -> dict[str, object]:
    """Those that the model decides."""
    recipe = scorer.model.recipe_
    named = channels or sent_channels(recipe)
    return {"channels": list(named), "builtin_codes": recipe.options.builtin_codes}


def make(
    database: Database,
    scorer: Scorer,
    stream: StreamState,
    actor: str,
    file: str,
    scans: Sequence[Scan],
    options: GaugeOptions,
) -> int:
    """Return the number of its record."""
    with database.read() as connection:
        stored, names = described(connection, stream), models.given_names(connection, stream.id)
    problems = {each.name: text for each in stored if (text := problem_of(each, scorer))}
    wanted = {each.name: each.definition for each in stored if each.name not in problems}
    try:
        study = gauge_study(scorer.model, scans, wanted, options, source_names=names)
    except VarisourceError as error:
        raise ServiceError(str(error)) from None
    study.warnings.extend(f"Specification {n} is left out. {why}" for n, why in problems.items())
    with database.write() as connection:
        streams.writable(streams.get(connection, stream.name, lock=True))
        listed = gauge_studies.add(connection, stream.id, scorer.model_id, file, actor, study)
        detail = listed.model_dump(include={"model", "file", "kind", "ratings"})
        audit.record(connection, actor, "gauge_study.made", stream.name, study=listed.id, **detail)
    return listed.id


def get(database: Database, scorers: Scorers, name: str, study_id: int) -> StoredGaugeStudy:
    with database.read() as connection:
        listed, study = gauge_studies.get(connection, streams.get(connection, name).id, study_id)
    sheet = sheet_of(study, noise_figure(scorers(listed.model).model, study))
    return StoredGaugeStudy(**dict(listed), study=study, sheet=sheet)
