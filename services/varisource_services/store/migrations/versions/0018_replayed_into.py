"""The stream that a rejected message has since been stored in."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("rejections", sa.Column("stored_in", sa.Text))
