"""What a webhook's message says."""

from varisource_schemas.alarms import Alarm
from varisource_schemas.webhooks import WebhookMessage
from varisource_services.store.deliveries import HeldDelivery

# Chat tools read <...> in `text` as a link or a mention, and tags and notes come from outside.
_AS_PLAIN_TEXT = str.maketrans("<>", "\N{FULLWIDTH LESS-THAN SIGN}\N{FULLWIDTH GREATER-THAN SIGN}")


def compose(delivery: HeldDelivery, alarm: Alarm | None) -> WebhookMessage:
    trial = f"This is a trial message from varisource to the webhook {delivery.webhook}."
    text = " ".join((_sentence(delivery, alarm) if alarm else trial).split())
    return WebhookMessage(
        type=delivery.event,
        timestamp=delivery.created_at,
        text=text.translate(_AS_PLAIN_TEXT),
        data=alarm,
    )


def _sentence(delivery: HeldDelivery, alarm: Alarm) -> str:
    which = f"Alarm {alarm.id} on {alarm.stream}"
    match delivery.event:
        case "alarm.acknowledged":
            return f"{which} was acknowledged by {alarm.acknowledged_by}: {alarm.sentence}"
        case "alarm.ended":
            return f"{which} has ended, and the line is back to normal. It said: {alarm.sentence}"
        case "alarm.closed":
            outcome = f"Cause: {_ended(alarm.cause)} Action: {_ended(alarm.action)}"
            return f"{which} was closed by {alarm.closed_by}. {outcome}"
        case _:
            return f"{which}: {alarm.sentence} {alarm.advice if alarm.knobs else ''}"


def _ended(note: str | None) -> str:
    return note if note and note[-1] in ".!?" else f"{note}."
