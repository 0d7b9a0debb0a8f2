"""Webhooks. Neither a secret nor a whole URL is ever read back out of here."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, Select, delete, func, select, update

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
from varisource_services.store.tables import deliveries, webhooks


def save(
    connection: Connection, actor: str, name: str, settings: WebhookSettings
) -> tuple[SavedWebhook, bool]:
    """Create it or replace its settings. The second value says whether it is new."""
    addresses.check(settings.url)
    values, secret = settings.model_dump(include={"url", "streams"}), signing.new_secret()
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


def _listed() -> Select[*tuple[Any, ...]]:
    stored = webhooks.c["name", "url", "streams", "created_at"]
    return select(*stored, _count("pending"), _count("failed"))


def _count(state: DeliveryState) -> ColumnElement[int]:
    its_own = deliveries.c.webhook == webhooks.c.name
    query = select(func.count()).where(its_own, deliveries.c.state == state)
    return query.scalar_subquery().label(state)


def _webhook(row: RowMapping) -> Webhook:
    return Webhook(**row, receiver=addresses.origin(row["url"]))
