"""Taking in a model that was fitted offline."""

import hashlib
from collections.abc import Sequence

import structlog
from sqlalchemy import Connection

from varisource.errors import ModelFileError, ScanMismatchError
from varisource.model import VariationModel
from varisource.scans import Scan
from varisource.units import SAMPLES, is_same_unit, unit_of_x
from varisource.validation import validate
from varisource_schemas.models import FitSettings, ModelVersion
from varisource_schemas.streams import StreamSettings
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.scoring import channels_of
from varisource_services.store import audit, models, streams
from varisource_services.store.database import Database
from varisource_services.store.streams import StreamState
from varisource_services.streams.edits import Editor
from varisource_services.training import versions
from varisource_services.training.versions import Provenance

log = structlog.get_logger()


def upload(database: Database, name: str, file: bytes, actor: str) -> ModelVersion:
    stream = streams.writable(streams.look_up(database, name))
    try:
        model = VariationModel.from_bytes(file)
        validate(model)
    except ModelFileError as error:
        raise ServiceError(f"The file is {error}") from error
    _check_kind(stream, model.kind_)
    check_layout(model, versions.latest_scans(database, stream))
    try:
        new = versions.draft(database, name, model, Provenance("upload", actor))
    except ServiceError:
        raise
    except (ArithmeticError, LookupError, RuntimeError, ValueError) as error:
        log.exception("an uploaded model failed on stored scans", stream=name)
        raise ServiceError("The file is an unsound model: it fails on this stream.") from error
    with Editor(database, actor).changing(stream) as (connection, stream):
        check_units(connection, stream, model)
        model_id = versions.store(connection, stream, new)
        digest = hashlib.sha256(file).hexdigest()
        audit.record(connection, actor, "model.uploaded", name, model=model_id, sha256=digest)
        return models.get(connection, stream.id, model_id)


def check_layout(model: VariationModel, latest: Sequence[Scan]) -> None:
    """A few odd scans among the stream's latest don't speak against a model."""
    refusal = "The model doesn't fit the stream's latest scans."
    fitting = [scan for scan in latest if not model.mismatch(scan)]
    if 2 * len(fitting) < len(latest):
        raise ConflictError(f"{refusal} {next(filter(None, map(model.mismatch, latest)))}")
    try:
        model.recipe_.check_layout(fitting)
    except ScanMismatchError as error:
        raise ConflictError(f"{refusal} {error}") from error


def check_units(
    connection: Connection, stream: StreamState, model: VariationModel | FitSettings
) -> None:
    """A unit that is not stated contradicts none. The active model speaks for the stream too."""
    _check_kind(stream, model.kind_ if isinstance(model, VariationModel) else model.kind)
    stated: list[StreamSettings | FitSettings] = [stream.settings]
    if stream.active_model:
        stated.append(models.get(connection, stream.id, stream.active_model))
    for other in stated:
        others = {axis.casefold(): unit for axis, unit in _units(other).items()}
        for axis, ours in _units(model).items():
            if ours and (theirs := others.get(axis.casefold())) and not is_same_unit(ours, theirs):
                raise ConflictError(
                    f"The model has {axis} in {ours!r}, but stream {stream.name!r} has it in "
                    f"{theirs!r}. Fit a model on scans in the stream's unit."
                )


def _check_kind(stream: StreamState, kind: str) -> None:
    if kind != stream.settings.kind:
        raise ConflictError(
            f"The model is of {kind}s, but stream {stream.name!r} takes {stream.settings.kind}s."
        )


def _units(of: VariationModel | FitSettings | StreamSettings) -> dict[str, str]:
    """By what they are the units of."""
    if isinstance(of, VariationModel):
        unit, channels = of.units_.z or of.unit, channels_of(of)
    else:
        unit, channels = of.unit, of.channels if isinstance(of, FitSettings) else None
    units = {"z": unit, "x": unit_of_x(unit, of.x_unit)}
    for each in channels or ():
        units[f"channel {each.name}"] = each.unit
        units[f"the x of channel {each.name}"] = "" if each.x_unit == SAMPLES else each.x_unit
    return units
