"""Stations, and the streams of their part numbers."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("streams", sa.Column("station", sa.Text))
    op.add_column("streams", sa.Column("part_number", sa.Text))
    op.create_index(
        "ix_streams_station_part_number", "streams", ["station", "part_number"], unique=True
    )
