"""Surfaces: their raw scans, poses and spots, nominal meshes, and the blob store's identity."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("scores", sa.Column("pose", sa.JSON))
    op.add_column("scores", sa.Column("spot", sa.JSON))
    op.create_table(
        "surfaces",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("views", sa.Integer, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("blob_key", sa.Text),
        sa.Column("blob_sha256", sa.Text),
        sa.Column("message", sa.LargeBinary),
        sa.PrimaryKeyConstraint("stream_id", "sequence", name="pk_surfaces"),
        sa.ForeignKeyConstraint(
            ["stream_id", "sequence"],
            ["scans.stream_id", "scans.sequence"],
            name="fk_surfaces_scans",
        ),
    )
    op.create_table(
        "nominals",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("format", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("stream_id", name="pk_nominals"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_nominals_streams"),
    )
    op.create_table(
        "blob_store",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("identity", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_blob_store"),
    )
