"""Tokens and webhooks lose the streams that were deleted after they were given them.

A name that a new stream has already taken stays, since a running line may depend on it.
"""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_GRANTS = {"token": ["token.created"], "webhook": ["webhook.created", "webhook.changed"]}


def upgrade() -> None:
    if op.get_context().as_sql:  # there are no rows to read
        return
    connection, now = op.get_bind(), datetime.now(UTC).replace(tzinfo=None)
    audit, streams, tokens, webhooks = (
        sa.Table(name, sa.MetaData(), autoload_with=connection)
        for name in ("audit", "streams", "tokens", "webhooks")
    )
    in_use = sa.select(streams.c.name).where(streams.c.state != "deleting")
    deletions = sa.select(audit.c.stream, audit.c.id).where(
        audit.c.action == "stream.deleted", audit.c.stream.not_in(in_use)
    )
    deleted = dict(connection.execute(deletions.order_by(audit.c.id)).all())
    for kind, table in ("token", tokens), ("webhook", webhooks):
        grants = sa.select(audit.c.detail, audit.c.id).where(audit.c.action.in_(_GRANTS[kind]))
        granted = {
            detail["name"]: entry
            for detail, entry in connection.execute(grants.order_by(audit.c.id))
        }
        for row in connection.execute(sa.select(table)).mappings().all():
            name, had = row["name"], row["streams"] or []
            left = [each for each in had if deleted.get(each, 0) <= granted.get(name, 0)]
            if left == had or row.get("revoked_at"):
                continue
            its_row = sa.update(table).where(table.c.name == name)
            entry = sa.insert(audit).values(at=now, actor="(upgrade)")
            if kind == "token" and not left:
                connection.execute(its_row.values(revoked_at=now))
                connection.execute(entry.values(action="token.revoked", detail={"name": name}))
            else:
                detail = {"name": name, "streams": left}
                connection.execute(its_row.values(streams=left))
                connection.execute(entry.values(action=f"{kind}.changed", detail=detail))
