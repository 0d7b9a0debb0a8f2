"""The record of gauge studies."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "gauge_studies",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("model", sa.Integer, nullable=False),
        sa.Column("file", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("ratings", sa.JSON, nullable=False),
        sa.Column("study", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_gauge_studies"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_gauge_studies_streams"),
        sa.ForeignKeyConstraint(["model"], ["models.id"], name="fk_gauge_studies_models"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_gauge_studies_stream_id", "gauge_studies", ["stream_id"])
