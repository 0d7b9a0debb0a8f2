"""Holding, releasing and scrapping parts."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column(
        "streams", sa.Column("holding", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "decisions",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("alarm_id", sa.Integer),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("parts", sa.BigInteger, nullable=False),
        sa.Column("standing", sa.Boolean, nullable=False),
        sa.Column("decided_at", sa.DateTime, nullable=False),
        sa.Column("decided_by", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_decisions"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_decisions_streams"),
        sa.ForeignKeyConstraint(["alarm_id"], ["alarms.id"], name="fk_decisions_alarms"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_decisions_stream_id", "decisions", ["stream_id"])
    op.create_table(
        "dispositions",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("decision_id", sa.Integer, nullable=False),
        sa.Column("part_id", sa.Text, nullable=False),
        sa.Column("alarm", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "sequence", "decision_id", name="pk_dispositions"),
        sa.ForeignKeyConstraint(
            ["decision_id"], ["decisions.id"], name="fk_dispositions_decisions"
        ),
    )
    op.create_index("ix_dispositions_stream_id_alarm", "dispositions", ["stream_id", "alarm"])
    op.create_index("ix_dispositions_part_id", "dispositions", ["part_id"])
