"""Who may do what, and who did."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from varisource_schemas.base import Reply, Request, with_example
from varisource_schemas.streams import StreamName

TOKEN_PREFIX = "vs_"
# No brackets: those mark the actors that hold no token, such as "(trainer)".
TOKEN_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$"
MAX_TOKEN_STREAMS = 1_000

Role = Literal["line", "viewer", "engineer", "admin"]


class TokenRequest(Request):
    model_config = with_example({"name": "press-4", "role": "line", "streams": ["gasket"]})

    name: str = Field(pattern=TOKEN_NAME_PATTERN, description="The audit log shows it.")
    role: Role
    streams: list[StreamName] | None = Field(
        default=None,
        max_length=MAX_TOKEN_STREAMS,
        fail_fast=True,
        description="For the role `line` only: where it may send and score.",
    )

    @field_validator("name")
    @classmethod
    def _is_no_secret(cls, name: str) -> str:
        if name.startswith(TOKEN_PREFIX):
            raise ValueError(f"must not start with {TOKEN_PREFIX}, as the secret itself does")
        return name

    @model_validator(mode="after")
    def _only_a_line_has_streams(self) -> Self:
        if self.role == "line" and not self.streams:
            raise ValueError("A token with the role line needs at least one stream")
        if self.role != "line" and self.streams is not None:
            raise ValueError(f"The role {self.role} holds for every stream, so name none")
        return self


class Holder(Reply):
    """Whom a token stands for."""

    name: str
    role: Role
    streams: list[str] | None = Field(description="Those of a line. Null means every stream.")


class Token(Holder):
    created_at: datetime | None
    revoked_at: datetime | None


class NewToken(Token):
    token: str = Field(repr=False, description="The secret. It is shown only this once.")


class AuditEntry(Reply):
    """One change. Its `action` is one of these.

    `stream.` created, changed, paused, resumed, archived, deleted; `nominal.changed`;
    `source.named`; `event.` logged, deleted; `part.tagged`; `parts.` held, released, scrapped;
    `alarm.` acknowledged, closed, escalated; `limits.taken`; `specification.` set, confirmed,
    deleted; `gauge_study.made`; `training.requested`; `rescoring.requested`; `promotion.requested`;
    `job.cancelled`; `model.` trained, uploaded, rescored, promoted, rolled_back; `rejections.`
    replayed, dismissed; `token.` created, replaced, changed, revoked; `webhook.` created, changed,
    deleted, tried, stopped, resumed; `delivery.requeued`; `deliveries.pruned`; `backup.restored`.
    """

    id: int
    at: datetime
    actor: str = Field(description="A token's name, or in brackets a part of the service.")
    action: str = Field(description="A thing and a verb, such as `model.promoted`.")
    stream: str | None
    detail: dict[str, JsonValue]
