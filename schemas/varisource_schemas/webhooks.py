"""Addresses that are told of alarms, and what was sent to them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from varisource_schemas.alarms import Alarm
from varisource_schemas.base import Reply, Request
from varisource_schemas.streams import STREAM_NAME_PATTERN, StreamName

WEBHOOK_NAME_PATTERN = STREAM_NAME_PATTERN
MAX_WEBHOOKS = 100
MAX_WEBHOOK_STREAMS = 1_000
MAX_URL_LENGTH = 2_048

AlarmEvent = Literal["alarm.raised", "alarm.acknowledged", "alarm.ended", "alarm.closed"]
WebhookEvent = Literal[AlarmEvent, "webhook.trial"]
DeliveryState = Literal["pending", "delivered", "failed"]


class WebhookSettings(Request):
    """What is left out stays."""

    url: str | None = Field(
        default_factory=lambda: None,  # `default: null` in the schema would say that it resets
        max_length=MAX_URL_LENGTH,
        repr=False,
        description="http or https; needed at first. It may hold credentials, so it is never "
        "shown again in full.",
    )
    streams: list[StreamName] | None = Field(
        default_factory=lambda: None,
        min_length=1,
        max_length=MAX_WEBHOOK_STREAMS,
        fail_fast=True,
        description="Whose alarms it is told of. Null means every stream's.",
    )
    new_secret: bool = Field(default=False, description="Replace the secret of one that exists.")


class Webhook(Reply):
    name: str
    receiver: str = Field(description="The URL's scheme, host and port.")
    streams: list[str] | None = Field(description="Null means every stream.")
    created_at: datetime
    pending: int = Field(description="How many deliveries have yet to arrive.")
    failed: int = Field(description="How many were given up.")
    stopped_at: datetime | None = Field(
        description="When the receiver answered 410. Messages wait until the webhook is resumed."
    )
    not_before: datetime | None = Field(description="Messages wait until then, by `Retry-After`.")
    problem: str | None = Field(description="What to do, if this service lacks the webhook's key.")


class SavedWebhook(Webhook):
    secret: str | None = Field(repr=False, description="Shown only in the reply that makes it.")


class WebhookMessage(Reply):
    """The body that a receiver gets."""

    type: WebhookEvent
    timestamp: datetime = Field(description="When it happened, however late the message comes.")
    text: str = Field(description="One line, for people.")
    data: Alarm | None = Field(description="As it stood at the first try; null in a trial.")


class Delivery(Reply):
    id: int
    message_id: str = Field(description="The header `webhook-id`, the same on each try.")
    event: WebhookEvent
    stream: str | None = Field(description="Null for a trial message, like `alarm`.")
    alarm: int | None
    created_at: datetime
    state: DeliveryState
    tries: int
    next_try_at: datetime | None = Field(
        description="The earliest, if it is pending and its webhook is not stopped."
    )
    error: str | None = Field(description="Why the last try failed, until one succeeds.")
