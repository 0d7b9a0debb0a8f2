"""Alarms, events, names of sources, specifications, webhooks, and limits apart from a model's."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

COUNTS = ("parts", "flagged")


def upgrade() -> None:
    periods = sa.table("chart_periods", sa.column("trend", sa.JSON), *map(sa.column, COUNTS))
    for name in COUNTS:
        op.add_column(
            "chart_periods", sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        )
    counts = {name: sa.func.coalesce(periods.c.trend[name].as_integer(), 0) for name in COUNTS}
    op.execute(periods.update().values(counts))
    op.drop_column("chart_periods", "trend")
    op.add_column(
        "scans", sa.Column("paused", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("streams", sa.Column("silence_id", sa.Integer))
    op.add_column("streams", sa.Column("state", sa.Text, nullable=False, server_default="running"))
    op.add_column("streams", sa.Column("heard_at", sa.DateTime))
    op.add_column("limits", sa.Column("fitted", sa.JSON))
    op.add_column("limits", sa.Column("origin", sa.JSON))
    op.add_column("chart_periods", sa.Column("state", sa.JSON))
    op.add_column("chart_periods", sa.Column("started_at", sa.DateTime))
    op.add_column(
        "chart_periods", sa.Column("cause", sa.Text, nullable=False, server_default="model")
    )
    op.add_column("scores", sa.Column("local", sa.Double))
    op.create_table(
        "alarms",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("period_id", sa.Integer),
        sa.Column("raised_sequence", sa.BigInteger, nullable=False),
        sa.Column("raised_at", sa.DateTime, nullable=False),
        sa.Column("signal", sa.JSON),
        sa.Column("ended_sequence", sa.BigInteger),
        sa.Column("ended_at", sa.DateTime),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("repeats", sa.Integer),
        sa.Column("acknowledged_at", sa.DateTime),
        sa.Column("acknowledged_by", sa.Text),
        sa.Column("closed_sequence", sa.BigInteger),
        sa.Column("closed_at", sa.DateTime),
        sa.Column("closed_by", sa.Text),
        sa.Column("cause", sa.Text),
        sa.Column("action", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("source", sa.Integer),
        sa.Column("diagnosis", sa.JSON, nullable=False),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("charts_began", sa.BigInteger, nullable=False),
        sa.Column("window_first", sa.BigInteger, nullable=False),
        sa.Column("window_last", sa.BigInteger),
        sa.Column("diagnosed_until", sa.BigInteger),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_alarms"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_alarms_streams"),
        sa.ForeignKeyConstraint(
            ["period_id"], ["chart_periods.id"], name="fk_alarms_chart_periods"
        ),
    )
    op.create_index("ix_alarms_stream_id", "alarms", ["stream_id"])
    op.create_index("ix_alarms_stream_id_state", "alarms", ["stream_id", "state"])
    op.create_table(
        "alarm_shapes",
        sa.Column("alarm_id", sa.Integer, nullable=False),
        sa.Column("shapes", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("alarm_id", name="pk_alarm_shapes"),
        sa.ForeignKeyConstraint(
            ["alarm_id"], ["alarms.id"], name="fk_alarm_shapes_alarms", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("logged_at", sa.DateTime, nullable=False),
        sa.Column("logged_by", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_events_streams"),
    )
    op.create_index("ix_events_stream_id_at", "events", ["stream_id", "at"])
    op.create_table(
        "source_names",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "number", name="pk_source_names"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_source_names_streams"),
    )
    op.create_table(
        "specifications",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("definition", sa.JSON, nullable=False),
        sa.Column("model_id", sa.Integer),
        sa.PrimaryKeyConstraint("stream_id", "name", name="pk_specifications"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_specifications_streams"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_specifications_models"),
    )
    op.create_table(
        "webhooks",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("secret", sa.Text, nullable=False),
        sa.Column("streams", sa.JSON),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_webhooks"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("webhook", sa.Text, nullable=False),
        sa.Column("alarm_id", sa.Integer),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("due_at", sa.DateTime, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("body", sa.Text),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
        sa.ForeignKeyConstraint(["webhook"], ["webhooks.name"], name="fk_deliveries_webhooks"),
        sa.ForeignKeyConstraint(["alarm_id"], ["alarms.id"], name="fk_deliveries_alarms"),
    )
    op.create_index("ix_deliveries_state_due_at", "deliveries", ["state", "due_at"])
    op.create_index("ix_deliveries_webhook", "deliveries", ["webhook"])
