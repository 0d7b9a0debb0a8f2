"""What retention needs: when each scan arrived, and how far the removal has come."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("scans", sa.Column("arrived_at", sa.DateTime))
    on_sqlite = op.get_context().dialect.name == "sqlite"
    utc_now = "CURRENT_TIMESTAMP" if on_sqlite else "now() AT TIME ZONE 'UTC'"
    op.execute(f"UPDATE scans SET arrived_at = {utc_now}")
    op.add_column(
        "streams", sa.Column("removed_until", sa.BigInteger, nullable=False, server_default="0")
    )
    op.create_index("ix_surfaces_blob_sha256", "surfaces", ["blob_sha256"])
    op.create_table(
        "spent_blobs",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("blob_key", sa.Text, nullable=False),
        sa.Column("blob_sha256", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "sequence", name="pk_spent_blobs"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_spent_blobs_streams"),
    )
