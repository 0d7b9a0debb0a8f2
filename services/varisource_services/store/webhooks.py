"""Webhooks. Neither a secret nor a whole URL is ever read back out of here."""

from datetime import timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    Select,
    Update,
    delete,
    func,
    select,
    update,
)

from varisource_schemas.webhooks import (
    MAX_WEBHOOKS,
    DeliveryState,
    SavedWebhook,
    Webhook,
    WebhookSettings,
)
from varisource_services.errors import ConflictError, NotFoundError
from varisource_services.notifying import addresses, signing
from varisource_services.store import audit
from varisource_services.store.bulk import upsert
from varisource_services.store.clock import clock
from varisource_services.store.deliveries import HeldDelivery
from varisource_services.store.tables import deliveries, now, webhooks

_RUNNING = {"stopped_at": None, "not_before": None}


def save(
    connection: Connection, actor: str, name: str, settings: WebhookSettings
) -> tuple[SavedWebhook, bool]:
    """Create it, or change what is given and resume it. The second value says if it is new."""
    addresses.check(settings.url)
    values = settings.model_dump(include={"url", "streams"}, exclude_unset=True) | _RUNNING
    secret = signing.new_secret()
    row = upsert(connection, webhooks).values(name=name, secret=secret, **values)
    is_new = bool(connection.scalar(row.on_conflict_do_nothing().returning(webhooks.c.name)))
    if not is_new:
        values |= {"secret": secret} if settings.new_secret else {}
        connection.execute(update(webhooks).where(webhooks.c.name == name).values(**values))
    elif connection.execute(select(func.count()).select_from(webhooks)).scalar_one() > MAX_WEBHOOKS:
        raise ConflictError(f"There are {MAX_WEBHOOKS} webhooks, which is the most. Delete one.")
    saved, renewed = get(connection, name), is_new or settings.new_secret
    action = "webhook.created" if is_new else "webhook.changed"
    shown = saved.model_dump(include={"name", "receiver", "streams"})
    audit.record(connection, actor, action, None, **shown, new_secret=renewed)
    return SavedWebhook(**dict(saved), secret=secret if renewed else None), is_new


def get(connection: Connection, name: str, *, lock: bool = False) -> Webhook:
    """With `lock`, others neither delete it nor queue for it until this transaction ends."""
    query = _listed().where(webhooks.c.name == name)
    row = connection.execute(query.with_for_update() if lock else query).mappings().first()
    if row is None:
        raise NotFoundError("No webhook has this name. GET /v1/webhooks lists them.")
    return _webhook(row)


def list_all(connection: Connection) -> list[Webhook]:
    query = _listed().order_by(webhooks.c.created_at, webhooks.c.name)
    return [_webhook(row) for row in connection.execute(query).mappings()]


def remove(connection: Connection, actor: str, name: str) -> None:
    """With its deliveries, the pending ones too."""
    webhook = get(connection, name, lock=True)
    connection.execute(delete(deliveries).where(deliveries.c.webhook == name))
    connection.execute(delete(webhooks).where(webhooks.c.name == name))
    shown = webhook.model_dump(include={"name", "receiver", "pending"})
    audit.record(connection, actor, "webhook.deleted", None, **shown)


def stop(connection: Connection, actor: str, held: HeldDelivery) -> None:
    """Its messages wait until it is started again."""
    running = _as_it_was(held).where(webhooks.c.stopped_at.is_(None))
    if connection.execute(running.values(stopped_at=clock(connection))).rowcount:
        audit.record(connection, actor, "webhook.stopped", None, name=held.webhook)


def pause(connection: Connection, held: HeldDelivery, span: timedelta) -> None:
    connection.execute(_as_it_was(held).values(not_before=clock(connection) + span))


def resume(connection: Connection, actor: str, name: str) -> Webhook:
    webhook = get(connection, name, lock=True)
    if webhook.stopped_at or webhook.not_before:
        connection.execute(update(webhooks).where(webhooks.c.name == name).values(_RUNNING))
        audit.record(connection, actor, "webhook.resumed", None, name=name)
    return get(connection, name)


def forget_stream(connection: Connection, actor: str, stream: str) -> None:
    """One that is left with no stream hears of none, and not of all."""
    lists = select(*webhooks.c["name", "streams"]).order_by(webhooks.c.name)
    for name, streams in connection.execute(lists.with_for_update(key_share=True)).all():
        if stream in (streams or ()):
            left = [each for each in streams if each != stream]
            connection.execute(update(webhooks).where(webhooks.c.name == name).values(streams=left))
            audit.record(connection, actor, "webhook.changed", None, name=name, streams=left)


def _as_it_was(held: HeldDelivery) -> Update:
    """What one receiver asks doesn't hold for another that has been set meanwhile."""
    return update(webhooks).filter_by(name=held.webhook, url=held.url)


def _listed() -> Select[*tuple[Any, ...]]:
    stored = webhooks.c["name", "url", "streams", "created_at", "stopped_at", "not_before"]
    return select(*stored, _count("pending"), _count("failed"))


def _count(state: DeliveryState) -> ColumnElement[int]:
    its_own = deliveries.c.webhook == webhooks.c.name
    query = select(func.count()).where(its_own, deliveries.c.state == state)
    return query.scalar_subquery().label(state)


def _webhook(row: RowMapping) -> Webhook:
    is_paused = row["not_before"] and row["not_before"] > now()
    shown = {**row, "not_before": row["not_before"] if is_paused else None}
    return Webhook(**shown, receiver=addresses.origin(row["url"]))
