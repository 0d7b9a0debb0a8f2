"""What an admin does with webhooks."""

from varisource_schemas.webhooks import Delivery, SavedWebhook, Webhook, WebhookSettings
from varisource_services.errors import ServiceError, StaleError
from varisource_services.notifying import addresses, signing
from varisource_services.store import audit, deliveries, webhooks
from varisource_services.store.database import Database
from varisource_services.store.sealing import NoKeyError
from varisource_services.store.webhooks import Credentials


def save(
    database: Database, actor: str, name: str, settings: WebhookSettings, *, only_new: bool
) -> tuple[SavedWebhook, bool]:
    """Create it, or change what is given and resume it. The second value says if it is new."""
    key = database.key
    kind = settings.kind or ("email" if addresses.is_mail(settings.url or "") else "signed")
    with database.write() as connection:
        is_new = webhooks.create(connection, name, kind)
        url, secret = settings.url, signing.new_secret()
        if not (is_new or (url and settings.new_secret)):
            kept = webhooks.credentials_of(connection, key, name)
            url, secret = (
                kept.url if url is None else url,
                secret if settings.new_secret else kept.secret,
            )
        if url is None:
            raise ServiceError("url: a new webhook needs one.")
        addresses.check(url)
        webhooks.change(connection, key, name, Credentials(url, secret), settings)
        if only_new and not is_new:
            raise StaleError(
                f"There is a webhook {name} already. Choose another name, or delete it first."
            )
        saved = webhooks.get(connection, key, name)
        _check_kind(saved, settings)
        renewed = saved.kind == "signed" and (is_new or settings.new_secret)
        action = "webhook.created" if is_new else "webhook.changed"
        in_use = saved.model_dump(include={"kind", *webhooks.OPEN_SETTINGS}, exclude_defaults=True)
        shown = {"name": name, "receiver": saved.receiver, **in_use, "new_secret": renewed}
        audit.record(connection, actor, action, None, **shown)
        return SavedWebhook(**dict(saved), secret=secret if renewed else None), is_new


def send_trial(database: Database, actor: str, name: str) -> Delivery:
    with database.write() as connection:
        if webhooks.get(connection, database.key, name, lock=True).problem == webhooks.LOCKED:
            raise NoKeyError(webhooks.LOCKED)
        delivery = deliveries.add_trial(connection, name)
        audit.record(connection, actor, "webhook.tried", None, name=name, delivery=delivery.id)
        return delivery


def redeliver(database: Database, actor: str, name: str, delivery_id: int) -> Delivery:
    with database.write() as connection:
        webhooks.get(connection, database.key, name)
        queued = deliveries.queue_again(connection, name, delivery_id)
        audit.record(connection, actor, "delivery.requeued", None, name=name, delivery=delivery_id)
        return queued


def _check_kind(saved: Webhook, asked: WebhookSettings) -> None:
    """The messages that wait are in the form of its first kind."""
    if asked.kind not in (None, saved.kind):
        raise ServiceError(f"kind: {saved.name} is {saved.kind}, for good. Make another webhook.")
    by_mail = saved.kind == "email"
    if by_mail != addresses.is_mail(saved.receiver):
        schemes = "smtp://, smtp+starttls:// or smtps://" if by_mail else "http:// or https://"
        raise ServiceError(f"url: must be {schemes} where the kind is {saved.kind}.")
    for name, value in ("sender", saved.sender), ("recipients", saved.recipients):
        if by_mail != bool(value):
            raise ServiceError(f"{name}: {'needed' if by_mail else 'only'} for e-mail.")
