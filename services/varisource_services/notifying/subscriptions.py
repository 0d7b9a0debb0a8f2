"""What an admin does with webhooks."""

from sqlalchemy import Connection

from varisource_schemas.webhooks import SavedWebhook, WebhookSettings
from varisource_services.errors import ServiceError
from varisource_services.notifying import addresses, signing
from varisource_services.store import audit, webhooks
from varisource_services.store.sealing import SealingKey
from varisource_services.store.webhooks import Credentials


def save(
    connection: Connection, key: SealingKey, actor: str, name: str, settings: WebhookSettings
) -> tuple[SavedWebhook, bool]:
    """Create it, or change what is given and resume it. The second value says if it is new."""
    is_new = webhooks.create(connection, name)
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
    saved, renewed = webhooks.get(connection, key, name), is_new or settings.new_secret
    action = "webhook.created" if is_new else "webhook.changed"
    shown = saved.model_dump(include={"name", "receiver", "streams"})
    audit.record(connection, actor, action, None, **shown, new_secret=renewed)
    return SavedWebhook(**dict(saved), secret=secret if renewed else None), is_new
