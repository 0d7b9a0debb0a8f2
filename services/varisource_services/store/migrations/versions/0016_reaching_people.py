"""Alarms by e-mail and chat, and their escalation."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("webhooks", sa.Column("kind", sa.Text, nullable=False, server_default="signed"))
    op.add_column("webhooks", sa.Column("sender", sa.Text))
    op.add_column("webhooks", sa.Column("recipients", sa.JSON(none_as_null=True)))
    op.add_column("webhooks", sa.Column("workbench_url", sa.Text))
    op.add_column("webhooks", sa.Column("escalate_after_minutes", sa.Integer))
    op.add_column("deliveries", sa.Column("reached", sa.JSON(none_as_null=True)))
