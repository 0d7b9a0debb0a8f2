"""Webhooks. The column `secret` holds URL and secret under seal, and `url` what may be shown."""

import json
from datetime import timedelta
from typing import Any, NamedTuple

import httpx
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
    Webhook,
    WebhookKind,
    WebhookSettings,
)
from varisource_services.errors import ConflictError
from varisource_services.store import audit
from varisource_services.store.deliveries import HeldDelivery
from varisource_services.store.queries import clock, found, upsert
from varisource_services.store.sealing import KEY_FILE, NoKeyError, SealingKey
from varisource_services.store.tables import deliveries, now, webhooks

OPEN_SETTINGS = {"streams", "sender", "recipients", "workbench_url", "escalate_after_minutes"}
_RUNNING = {"stopped_at": None, "not_before": None}
_SEALED = "sealed:"  # no URL to a 0.1.0 that still runs, so that it sends nothing wrongly signed
LOCKED = (
    "Its URL and secret are sealed with a key that this service lacks, so its messages wait. Put "
    f"the first installation's {KEY_FILE} in the data folder, or set VARISOURCE_SECRET_KEY to its "
    "key. If that is lost, set the webhook's URL again with a new secret."
)
IN_CLEAR = (
    "Its URL and secret are stored in clear. Give every API the same VARISOURCE_SECRET_KEY, made "
    "by `openssl rand -hex 24`, and restart."
)


class Credentials(NamedTuple):
    url: str
    secret: str


def create(connection: Connection, name: str, kind: WebhookKind) -> bool:
    """An empty one, unless it exists. Of two who create it at once, one finds the other's."""
    row = upsert(connection, webhooks).values(name=name, kind=kind, url=_SEALED, secret="")
    if not connection.scalar(row.on_conflict_do_nothing().returning(webhooks.c.name)):
        return False
    if connection.execute(select(func.count()).select_from(webhooks)).scalar_one() > MAX_WEBHOOKS:
        raise ConflictError(f"There are {MAX_WEBHOOKS} webhooks, which is the most. Delete one.")
    return True


def credentials_of(connection: Connection, key: SealingKey, name: str) -> Credentials:
    """It takes the webhook's lock."""
    row = _row(connection, name, lock=True)
    return unseal(key, row["url"], row["secret"])


def change(
    connection: Connection, key: SealingKey, name: str, to: Credentials, settings: WebhookSettings
) -> None:
    """It is resumed too."""
    values = settings.model_dump(include=OPEN_SETTINGS, exclude_unset=True) | _RUNNING
    connection.execute(update(webhooks).filter_by(name=name).values(values | _sealed(key, *to)))


def get(connection: Connection, key: SealingKey, name: str, *, lock: bool = False) -> Webhook:
    """With `lock`, others neither delete it nor queue for it until this transaction ends."""
    return _webhook(key, _row(connection, name, lock=lock))


def list_all(connection: Connection, key: SealingKey) -> list[Webhook]:
    query = _listed().order_by(webhooks.c.created_at, webhooks.c.name)
    return [_webhook(key, row) for row in connection.execute(query).mappings()]


def problems(connection: Connection, key: SealingKey) -> dict[str, str]:
    """By the names of those that have one."""
    stored = connection.execute(select(*webhooks.c["name", "url", "secret"]))
    return {name: text for name, url, secret in stored if (text := _problem(key, url, secret))}


def unseal(key: SealingKey, stored_url: str, stored_secret: str) -> Credentials:
    if not stored_url.startswith(_SEALED):
        return Credentials(stored_url, stored_secret)
    if (text := key.unseal(stored_secret)) is None:
        raise NoKeyError(LOCKED)
    return Credentials(*json.loads(text))


def seal_those_in_clear(connection: Connection, key: SealingKey) -> int:
    """Return how many there were."""
    query = select(*webhooks.c["name", "url", "secret"]).where(~webhooks.c.url.startswith(_SEALED))
    in_clear = connection.execute(query.order_by(webhooks.c.name).with_for_update()).all()
    for name, url, secret in in_clear:
        connection.execute(update(webhooks).filter_by(name=name).values(_sealed(key, url, secret)))
    return len(in_clear)


def remove(connection: Connection, key: SealingKey, actor: str, name: str) -> None:
    """With its deliveries, the pending ones too."""
    webhook = get(connection, key, name, lock=True)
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


def resume(connection: Connection, key: SealingKey, actor: str, name: str) -> Webhook:
    webhook = get(connection, key, name, lock=True)
    if webhook.stopped_at or webhook.not_before:
        connection.execute(update(webhooks).where(webhooks.c.name == name).values(_RUNNING))
        audit.record(connection, actor, "webhook.resumed", None, name=name)
    return get(connection, key, name)


def forget_stream(connection: Connection, actor: str, stream: str) -> None:
    """One that is left with no stream hears of none, and not of all."""
    lists = select(*webhooks.c["name", "streams"]).order_by(webhooks.c.name)
    for name, streams in connection.execute(lists.with_for_update(key_share=True)).all():
        if stream in (streams or ()):
            left = [each for each in streams if each != stream]
            connection.execute(update(webhooks).where(webhooks.c.name == name).values(streams=left))
            audit.record(connection, actor, "webhook.changed", None, name=name, streams=left)


def origin(url: str) -> str:
    """The part of a URL that may be shown."""
    parsed = httpx.URL(url)
    return f"{parsed.scheme}://{parsed.netloc.decode()}"


def _as_it_was(held: HeldDelivery) -> Update:
    """What one receiver asks doesn't hold for another that has been set meanwhile."""
    its_row = update(webhooks).where(webhooks.c.name == held.webhook)
    return its_row.filter_by(url=held.stored_url, secret=held.stored_secret)


def _sealed(key: SealingKey, url: str, secret: str) -> dict[str, str]:
    return {"url": _SEALED + origin(url), "secret": key.seal(json.dumps([url, secret]))}


def _problem(key: SealingKey, stored_url: str, stored_secret: str) -> str | None:
    if not stored_url.startswith(_SEALED):
        return IN_CLEAR
    return None if key.unseal(stored_secret) else LOCKED


def _row(connection: Connection, name: str, *, lock: bool) -> RowMapping:
    query = _listed().where(webhooks.c.name == name)
    missing = "No webhook has this name. GET /v1/webhooks lists them."
    return found(connection, query.with_for_update() if lock else query, missing)


def _listed() -> Select[*tuple[Any, ...]]:
    return select(webhooks, _count("pending"), _count("failed"))


def _count(state: DeliveryState) -> ColumnElement[int]:
    its_own = deliveries.c.webhook == webhooks.c.name
    query = select(func.count()).where(its_own, deliveries.c.state == state)
    return query.scalar_subquery().label(state)


def _webhook(key: SealingKey, row: RowMapping) -> Webhook:
    is_paused = row["not_before"] and row["not_before"] > now()
    shown = {**row, "not_before": row["not_before"] if is_paused else None}
    receiver = origin(row["url"].removeprefix(_SEALED))
    return Webhook(**shown, receiver=receiver, problem=_problem(key, row["url"], row["secret"]))
