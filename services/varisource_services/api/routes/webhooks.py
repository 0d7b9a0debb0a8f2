from typing import Annotated

from fastapi import Path, Query, Response

from varisource_schemas.base import Page
from varisource_schemas.webhooks import (
    WEBHOOK_NAME_PATTERN,
    Delivery,
    DeliveryState,
    SavedWebhook,
    Webhook,
    WebhookSettings,
)
from varisource_services.api.context import Paging, RowId, Service
from varisource_services.api.guard import ADMINISTER, Actor, guarded_router, open_to
from varisource_services.notifying import subscriptions
from varisource_services.store import deliveries, webhooks

router = guarded_router("webhooks")

WebhookName = Annotated[str, Path(pattern=WEBHOOK_NAME_PATTERN)]


@router.get("/webhooks", openapi_extra=open_to(ADMINISTER))
def list_webhooks(service: Service) -> Page[Webhook]:
    """List webhooks.

    They are all on one page, oldest first.
    """
    with service.database.read() as connection:
        return Page(items=webhooks.list_all(connection, service.database.key))


@router.put("/webhooks/{name}", responses={201: {"model": SavedWebhook, "description": "Created"}})
def set_webhook(
    service: Service,
    actor: Actor,
    name: WebhookName,
    settings: WebhookSettings,
    response: Response,
    based_on: Annotated[int | None, Query(ge=0, le=0, description="0: only create it.")] = None,
) -> SavedWebhook:
    """Create a webhook, or change and resume it.

    Only the reply that makes a secret holds it. A new secret also signs the pending deliveries. A
    station in `streams` covers its part numbers. A stream that is deleted is taken off the list,
    and a webhook that is left with none hears of none.
    """
    response.headers["Cache-Control"] = "no-store"
    saved, is_new = subscriptions.save(
        service.database, actor, name, settings, only_new=based_on == 0
    )
    if is_new:
        response.status_code = 201
    return saved


@router.get("/webhooks/{name}", openapi_extra=open_to(ADMINISTER))
def get_webhook(service: Service, name: WebhookName) -> Webhook:
    """Get a webhook."""
    with service.database.read() as connection:
        return webhooks.get(connection, service.database.key, name)


@router.delete("/webhooks/{name}", status_code=204)
def delete_webhook(service: Service, actor: Actor, name: WebhookName) -> None:
    """Delete a webhook.

    What has not yet been delivered to it is dropped.
    """
    with service.database.write() as connection:
        webhooks.remove(connection, service.database.key, actor, name)


@router.post("/webhooks/{name}/resume")
def resume_webhook(service: Service, actor: Actor, name: WebhookName) -> Webhook:
    """Resume a webhook.

    Use it after the receiver has asked for a stop or a pause. What has waited goes first.
    """
    with service.database.write() as connection:
        return webhooks.resume(connection, service.database.key, actor, name)


@router.post("/webhooks/{name}/trial", status_code=202)
def send_trial(service: Service, actor: Actor, name: WebhookName) -> Delivery:
    """Send a trial message.

    It is about no alarm, and is tried once, even during a stop or a pause. Its delivery says how
    that went.
    """
    return subscriptions.send_trial(service.database, actor, name)


@router.get("/webhooks/{name}/deliveries", openapi_extra=open_to(ADMINISTER))
def list_deliveries(
    service: Service, name: WebhookName, window: Paging, state: DeliveryState | None = None
) -> Page[Delivery]:
    """List a webhook's deliveries.

    The newest 1,000 delivered, 10,000 pending and 10,000 failed ones are kept. Older pending ones
    become `failed`, and the others are removed.
    """
    with service.database.read() as connection:
        webhook = webhooks.get(connection, service.database.key, name)
        return deliveries.page(connection, webhook.name, window, state)


@router.get("/webhooks/{name}/deliveries/{delivery}", openapi_extra=open_to(ADMINISTER))
def get_delivery(service: Service, name: WebhookName, delivery: RowId) -> Delivery:
    """Get a delivery."""
    with service.database.read() as connection:
        webhook = webhooks.get(connection, service.database.key, name)
        return deliveries.get(connection, webhook.name, delivery)


@router.post("/webhooks/{name}/deliveries/{delivery}/redeliver", status_code=202)
def redeliver(service: Service, actor: Actor, name: WebhookName, delivery: RowId) -> Delivery:
    """Repeat a failed delivery.

    It keeps its `webhook-id` and body. An e-mail goes only to the recipients who lack it.
    """
    return subscriptions.redeliver(service.database, actor, name, delivery)
