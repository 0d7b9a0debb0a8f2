"""Addresses that are told of alarms, and what was sent to them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from varisource_schemas.alarms import Alarm
from varisource_schemas.base import Reply, Request
from varisource_schemas.streams import STREAM_NAME_PATTERN, StreamName

WEBHOOK_NAME_PATTERN = STREAM_NAME_PATTERN
MAX_WEBHOOKS = 100
MAX_WEBHOOK_STREAMS = 1_000
MAX_URL_LENGTH = 2_048
MAX_RECIPIENTS = 50
MAX_ESCALATION_MINUTES = 7 * 24 * 60

AlarmEvent = Literal["alarm.raised", "alarm.acknowledged", "alarm.ended", "alarm.closed"]
WebhookEvent = Literal[AlarmEvent, "alarm.escalated", "webhook.trial"]
WebhookKind = Literal["signed", "email", "slack", "teams"]
DeliveryState = Literal["scheduled", "pending", "delivered", "failed"]

# Nothing in these two can end a header or a link.
_MAILBOX = r"^[A-Za-z0-9_+'-]+(\.[A-Za-z0-9_+'-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$"
_WORKBENCH = r"^https?://[A-Za-z0-9_.:\[\]-]+(/[A-Za-z0-9_.~%/-]*)?$"
Mailbox = Annotated[str, StringConstraints(max_length=254, pattern=_MAILBOX)]
WorkbenchUrl = Annotated[str, StringConstraints(max_length=500, pattern=_WORKBENCH)]


class WebhookSettings(Request):
    """What is left out stays.

    A mail server's port is 587 for `smtp+starttls`, which sends nothing without TLS, and 465 for
    `smtps`. It is 25 for `smtp`, which is not encrypted and so takes no password. Sign-in is by
    password only, so reach a server that requires OAuth through a relay. Percent-encode `/`, `?`,
    `#`, `%` and spaces in a password. For `http` and `https`, `user:password@` is sent as basic
    authentication.

    For `slack`, give the URL of an app's incoming webhook. For `teams`, give that of a workflow
    with the trigger "When a Teams webhook request is received", open to anyone who has the URL.
    Teams answers before its workflow runs, so look for a trial message in the channel.
    """

    url: str | None = Field(
        default_factory=lambda: None,  # `default: null` in the schema would say that it resets
        max_length=MAX_URL_LENGTH,
        repr=False,
        description="http or https, or a mail server's smtp, smtp+starttls or smtps; needed at "
        "first. It may hold credentials, so it is never shown again in full.",
    )
    kind: WebhookKind | None = Field(
        default_factory=lambda: None,
        description="The form of its messages, which can't be changed later. By default `email` "
        "for a mail server, and `signed` JSON otherwise.",
    )
    sender: Mailbox | None = Field(default_factory=lambda: None, description="Of an e-mail.")
    recipients: list[Mailbox] | None = Field(
        default_factory=lambda: None,
        min_length=1,
        max_length=MAX_RECIPIENTS,
        fail_fast=True,
        description="Of an e-mail.",
    )
    workbench_url: WorkbenchUrl | None = Field(
        default_factory=lambda: None,
        description="Where people open the workbench. E-mails and chats then link to the alarm.",
    )
    escalate_after_minutes: int | None = Field(
        default_factory=lambda: None,
        ge=1,
        le=MAX_ESCALATION_MINUTES,
        description="Tell it only of alarms that nobody has acknowledged or closed by then. Null "
        "means of each alarm, at once. A change holds for the alarms raised after it. An alarm "
        "that has ended by itself still escalates, since its suspect parts need a decision.",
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
    kind: WebhookKind = "signed"
    sender: str | None = None
    recipients: list[str] | None = None
    workbench_url: str | None = None
    escalate_after_minutes: int | None = None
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
    secret: str | None = Field(
        repr=False, description="Of a `signed` one. Shown only in the reply that makes it."
    )


class WebhookMessage(Reply):
    """The body that a receiver gets."""

    type: WebhookEvent
    timestamp: datetime = Field(description="When it happened, however late the message comes.")
    text: str = Field(description="One line, for people.")
    data: Alarm | None = Field(description="As it stood at the first try; null in a trial.")


class Delivery(Reply):
    """One message to one webhook.

    An e-mail is `delivered` once the mail server has taken it, and a later bounce goes to `sender`.
    If the server refuses some recipients, the others still get it, and `error` names those refused.
    A temporary refusal (4xx) is retried, and a permanent one (5xx) makes the delivery `failed`.
    """

    id: int
    message_id: str = Field(description="The header `webhook-id`, the same on each try.")
    event: WebhookEvent
    stream: str | None = Field(description="Null for a trial message, like `alarm`.")
    alarm: int | None
    created_at: datetime
    state: DeliveryState = Field(
        description="scheduled: an escalation, which acknowledging or closing its alarm removes."
    )
    tries: int
    next_try_at: datetime | None = Field(
        description="The earliest, if it is yet to be sent and its webhook is not stopped."
    )
    error: str | None = Field(description="Why the last try failed, until one succeeds.")
