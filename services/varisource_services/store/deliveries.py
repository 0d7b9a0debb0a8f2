"""The outbox of the webhooks. A delivery is added in the transaction that changes its alarm.

A courier holds one under a lease. The count of tries tells its lease from a later one.
An escalation is `scheduled` as its alarm is raised, and becomes `pending` if its time comes.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import (
    ColumnElement,
    Connection,
    RowMapping,
    Select,
    and_,
    case,
    delete,
    func,
    insert,
    or_,
    select,
    update,
)

from varisource_schemas.base import Page
from varisource_schemas.webhooks import (
    AlarmEvent,
    Delivery,
    DeliveryState,
    WebhookEvent,
    WebhookKind,
)
from varisource_services.errors import ConflictError
from varisource_services.store import audit
from varisource_services.store.queries import Window, any_id, clock, found
from varisource_services.store.tables import alarms, deliveries, streams, webhooks

LEASE = timedelta(minutes=2)
# The newest of each webhook.
KEPT: dict[DeliveryState, int] = {"pending": 10_000, "failed": 10_000, "delivered": 1_000}
CROWDED_OUT = "Given up, since too many later messages were waiting."


@dataclass(frozen=True)
class HeldDelivery:
    id: int
    webhook: str
    key: str
    event: WebhookEvent
    alarm_id: int | None
    created_at: datetime
    tries: int  # with this one
    body: str | None
    reached: list[str] | None
    kind: WebhookKind
    sender: str | None
    recipients: list[str] | None
    workbench_url: str | None
    stored_url: str = field(repr=False)
    stored_secret: str = field(repr=False)


def add(connection: Connection, stream_name: str, alarm_id: int, event: AlarmEvent) -> None:
    """Queue it for each webhook that wants this stream, or its station."""
    station = connection.scalar(select(streams.c.station).where(streams.c.name == stream_name))
    # The lock keeps a webhook from being deleted under the alarm's transaction.
    every = select(*webhooks.c["name", "streams", "escalate_after_minutes"])
    listening = connection.execute(every.with_for_update(read=True, key_share=True)).all()
    its_own = deliveries.c.alarm_id == alarm_id
    if event in ("alarm.acknowledged", "alarm.closed"):
        connection.execute(delete(deliveries).where(its_own, deliveries.c.state == "scheduled"))
    told = select(deliveries.c.webhook).where(its_own, deliveries.c.state != "scheduled")
    for name, wanted, minutes in listening:
        if not (wanted is None or stream_name in wanted or station in wanted):
            continue
        if minutes and event == "alarm.raised":
            _queue(connection, name, alarm_id, "alarm.escalated", timedelta(minutes=minutes))
        elif not minutes or connection.scalar(told.filter_by(webhook=name).limit(1)):
            _queue(connection, name, alarm_id, event)


def is_escalation_due(connection: Connection) -> bool:
    return bool(connection.scalar(select(deliveries.c.id).where(_overdue(connection)).limit(1)))


def escalate(connection: Connection, actor: str) -> None:
    """An acknowledgement at the same moment either removes the row first, or finds it pending."""
    query = select(*deliveries.c["id", "webhook", "alarm_id"], streams.c.name)
    query = query.select_from(deliveries.join(alarms).join(streams)).where(_overdue(connection))
    locked = query.order_by(deliveries.c.id).with_for_update(of=deliveries, skip_locked=True)
    for row in connection.execute(locked).all():
        its_row = update(deliveries).filter_by(id=row.id)
        connection.execute(its_row.values(state="pending", created_at=deliveries.c.due_at))
        audit.record(
            connection, actor, "alarm.escalated", row.name, alarm=row.alarm_id, to=row.webhook
        )


def add_trial(connection: Connection, webhook: str) -> Delivery:
    return get(connection, webhook, _queue(connection, webhook, None, "webhook.trial"))


def get(connection: Connection, webhook: str, delivery_id: int) -> Delivery:
    query = _listed(webhook).where(deliveries.c.id == any_id(delivery_id))
    return _delivery(found(connection, query, f"This webhook has no delivery {delivery_id}."))


def page(
    connection: Connection, webhook: str, window: Window, state: DeliveryState | None = None
) -> Page[Delivery]:
    query = _listed(webhook).where(deliveries.c.state == state) if state else _listed(webhook)
    return window.page(connection, query, deliveries.c.id, _delivery)


def queue_again(connection: Connection, webhook: str, delivery_id: int) -> Delivery:
    """With the same id and body, and a full round of tries."""
    delivery = get(connection, webhook, delivery_id)
    failed = update(deliveries).where(
        deliveries.c.id == delivery.id, deliveries.c.state == "failed"
    )
    afresh = failed.values(state="pending", tries=0, due_at=clock(connection))
    if not connection.execute(afresh).rowcount:
        raise ConflictError(
            f"Delivery {delivery.id} is {delivery.state}. Only a failed one can be sent again."
        )
    return get(connection, webhook, delivery.id)


def count_pending(connection: Connection) -> int:
    query = select(func.count()).where(deliveries.c.state == "pending")
    return int(connection.execute(query).scalar_one())


def webhooks_due(connection: Connection) -> list[str]:
    query = select(webhooks.c.name).join(deliveries).where(_due(connection))
    return list(connection.scalars(query.distinct()))


def webhooks_with_too_many(connection: Connection) -> set[str]:
    groups = select(deliveries.c.webhook).group_by(deliveries.c.webhook, deliveries.c.state)
    most = case(*((deliveries.c.state == state, kept) for state, kept in KEPT.items()))
    return set(connection.scalars(groups.having(func.count() > most)))


def prune(connection: Connection, actor: str, webhook: str) -> None:
    """What is owed is first listed as failed, and the audit log counts all that never arrived."""

    def oldest(state: DeliveryState) -> ColumnElement[bool]:
        own = and_(deliveries.c.webhook == webhook, deliveries.c.state == state)
        ids = select(deliveries.c.id).where(own).order_by(deliveries.c.id.desc())
        last = connection.scalar(ids.offset(KEPT[state]).limit(1))
        return and_(own, deliveries.c.id <= (last or 0))

    connection.execute(delete(deliveries).where(oldest("delivered")))
    removed = connection.execute(delete(deliveries).where(oldest("failed"))).rowcount
    giving_up = update(deliveries).values(state="failed", error=CROWDED_OUT)
    given_up = connection.execute(giving_up.where(oldest("pending"))).rowcount
    if removed or given_up:
        counts = {"given_up": given_up, "failed_removed": removed}
        audit.record(connection, actor, "deliveries.pruned", None, name=webhook, **counts)


def claim(connection: Connection, webhook: str) -> HeldDelivery | None:
    """Lease the webhook's oldest delivery that is due."""
    stored = webhooks.c.url.label("stored_url"), webhooks.c.secret.label("stored_secret")
    own = deliveries.c["id", "webhook", "key", "event", "alarm_id", "created_at", "body", "reached"]
    form = webhooks.c["kind", "sender", "recipients", "workbench_url"]
    query = select(*own, *form, *stored, (deliveries.c.tries + 1).label("tries")).join_from(
        deliveries, webhooks
    )
    query = query.where(deliveries.c.webhook == webhook, _due(connection)).order_by(deliveries.c.id)
    row = connection.execute(
        query.limit(1).with_for_update(of=deliveries, skip_locked=True)
    ).first()
    if row is None:
        return None
    its_row = update(deliveries).where(deliveries.c.id == row.id)
    connection.execute(its_row.values(tries=row.tries, due_at=clock(connection) + LEASE))
    return HeldDelivery(**row._asdict())


def fix_body(connection: Connection, held: HeldDelivery, body: str) -> bool:
    """False if the delivery is no longer this courier's."""
    return _change(connection, held, body=body, due_at=clock(connection) + LEASE)


def note_reached(connection: Connection, held: HeldDelivery, recipients: list[str]) -> None:
    _change(connection, held, reached=[*(held.reached or ()), *recipients])


def succeed(connection: Connection, held: HeldDelivery) -> None:
    _change(connection, held, state="delivered", error=None)


def fail(connection: Connection, held: HeldDelivery, error: str, wait: timedelta | None) -> None:
    """Without a wait, it is given up."""
    if wait is None:
        _change(connection, held, error=error, state="failed")
    else:
        _change(connection, held, error=error, due_at=clock(connection) + wait)


def _queue(
    connection: Connection,
    webhook: str,
    alarm_id: int | None,
    event: WebhookEvent,
    wait: timedelta = timedelta(),
) -> int:
    time = clock(connection)
    row = insert(deliveries).values(
        webhook=webhook,
        alarm_id=alarm_id,
        event=event,
        key=f"msg_{uuid4().hex}",
        created_at=time,
        state="scheduled" if wait else "pending",
        due_at=time + wait,
    )
    return int(connection.execute(row.returning(deliveries.c.id)).scalar_one())


def _overdue(connection: Connection) -> ColumnElement[bool]:
    return and_(deliveries.c.state == "scheduled", deliveries.c.due_at <= clock(connection))


def _due(connection: Connection) -> ColumnElement[bool]:
    """An alarm's messages go in order, so none is due while an earlier one is pending.

    A trial goes whatever the receiver has asked, since it is how an admin finds out more.
    """
    other = deliveries.alias()
    earlier = select(other.c.id).where(
        other.c.state == "pending",
        other.c.webhook == deliveries.c.webhook,
        other.c.alarm_id == deliveries.c.alarm_id,
        other.c.id < deliveries.c.id,
    )
    time = clock(connection)
    is_wanted = and_(
        webhooks.c.stopped_at.is_(None),
        or_(webhooks.c.not_before.is_(None), webhooks.c.not_before <= time),
    )
    return and_(
        deliveries.c.state == "pending",
        deliveries.c.due_at <= time,
        ~earlier.exists(),
        or_(is_wanted, deliveries.c.alarm_id.is_(None)),
    )


def _change(connection: Connection, held: HeldDelivery, **values: object) -> bool:
    its_row = update(deliveries).filter_by(id=held.id, tries=held.tries, state="pending")
    return bool(connection.execute(its_row.values(**values)).rowcount)


def _listed(webhook: str) -> Select[*tuple[Any, ...]]:
    shown = "id", "key", "event", "alarm_id", "created_at", "state", "tries", "due_at", "error"
    return (
        select(*deliveries.c[shown], streams.c.name.label("stream"))
        .add_columns(*webhooks.c["stopped_at", "not_before"])
        .select_from(deliveries.join(webhooks).outerjoin(alarms).outerjoin(streams))
        .where(deliveries.c.webhook == webhook)
    )


def _delivery(row: RowMapping) -> Delivery:
    next_try_at = row["due_at"] if row["state"] in ("scheduled", "pending") else None
    if next_try_at and row["alarm_id"]:
        earliest = max(next_try_at, row["not_before"] or next_try_at)
        next_try_at = None if row["stopped_at"] else earliest
    return Delivery(**row, message_id=row["key"], alarm=row["alarm_id"], next_try_at=next_try_at)
