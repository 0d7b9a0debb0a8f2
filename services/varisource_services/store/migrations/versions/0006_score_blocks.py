"""Packed copies of the scores, for charts over long spans."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "score_blocks",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("last_sequence", sa.BigInteger, nullable=False),
        sa.Column("statistics", sa.JSON, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "last_sequence", name="pk_score_blocks"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_score_blocks_streams"),
    )
    if op.get_context().dialect.name == "postgresql":  # floats hardly compress, and trying is slow
        op.execute("ALTER TABLE score_blocks ALTER COLUMN content SET STORAGE EXTERNAL")
