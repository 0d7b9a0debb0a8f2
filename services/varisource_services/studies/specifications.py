"""A stream's specifications. One on a source is set for the active model."""

from sqlalchemy import Connection

from varisource.spc import features
from varisource_schemas.capability import MAX_SPECIFICATIONS, Specification, StoredSpecification
from varisource_schemas.changes import change_of
from varisource_services.errors import ConflictError, NotFoundError, ServiceError
from varisource_services.scoring import Scorers
from varisource_services.store import audit, models, rules, specifications, streams
from varisource_services.store.specifications import Kept
from varisource_services.store.streams import StreamState
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor


class SpecificationChange(change_of(Specification)):  # type: ignore[misc]
    """What is left out stays, and null removes it. Another `quantity` starts from nothing."""


def put(
    editor: Editor, scorers: Scorers, stream_name: str, name: str, change: SpecificationChange
) -> StoredSpecification:
    model = streams.look_up(editor.database, stream_name).active_model
    scorer = scorers(model) if model else None  # no model is loaded under the lock
    with editor.changing(stream_name, _subject(name)) as (connection, stream):
        others = specifications.of_stream(connection, stream.id)
        before = others.pop(name, None)
        goes_on = before and change.quantity in (None, before.definition.quantity)
        definition = edits.apply(
            Specification, before.definition if before and goes_on else None, change
        )
        if definition.source:
            editor.check(connection, stream.name, edits.MODEL)
            if model is None:
                raise ConflictError(
                    f"Stream {stream.name!r} has no sources yet. Wait for its training."
                )
            if stream.active_model != model:
                raise ConflictError("Another model has just become active. Check the limits again.")
        if cause := scorer and features.fault(scorer.model, definition):
            raise ServiceError(cause)
        if len(others) >= MAX_SPECIFICATIONS:
            raise ConflictError(
                f"Stream {stream.name!r} has {MAX_SPECIFICATIONS} specifications, which is the "
                "most. Delete one first."
            )
        if (kept := Kept(name, definition, model if definition.source else None)) != before:
            specifications.remove(connection, stream.id, name)
            specifications.add(connection, stream.id, kept)
            was = before.given if before else None
            action = "specification.confirmed" if was == kept.given else "specification.set"
            detail = {"definition": kept.given, "before": was, "model": kept.model_id}
            audit.record(connection, editor.actor, action, stream.name, name=name, **detail)
            rules.revise(connection, stream.name, editor.actor)
        return get(connection, stream, name)


def remove(editor: Editor, stream_name: str, name: str) -> None:
    with editor.changing(stream_name, _subject(name)) as (connection, stream):
        was = get(connection, stream, name).definition.model_dump(exclude_none=True)
        specifications.remove(connection, stream.id, name)
        audit.record(
            connection, editor.actor, "specification.deleted", stream.name, name=name, before=was
        )
        rules.revise(connection, stream.name, editor.actor)


def get(connection: Connection, stream: StreamState, name: str) -> StoredSpecification:
    for each in described(connection, stream):
        if each.name == name:
            return each
    raise NotFoundError(f"Stream {stream.name!r} has no specification {name!r}.")


def described(connection: Connection, stream: StreamState) -> list[StoredSpecification]:
    active = stream.active_model
    sources = models.get(connection, stream.id, active).sources if active else []
    names = {each.number: each.name for each in sources}
    names |= models.given_names(connection, stream.id)
    return [
        StoredSpecification(
            name=each.name,
            definition=each.definition,
            label=each.definition.label,
            source_name=names.get(each.definition.source or 0),
            model=each.model_id,
            confirmed=each.model_id in (None, active),
        )
        for each in specifications.of_stream(connection, stream.id).values()
    ]


def _subject(name: str) -> edits.Subject:
    actions = ("specification.set", "specification.confirmed", "specification.deleted")
    return edits.Subject(*actions, name=name)
