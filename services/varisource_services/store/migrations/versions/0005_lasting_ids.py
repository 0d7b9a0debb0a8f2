"""Ids that are never given out twice.

SQLite reuses the id of a deleted row, unless told not to. Processes keep models and limits by id,
so a new stream could otherwise be scored by the model of a deleted one.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TABLES = ("streams", "models", "limits", "chart_periods", "jobs", "alarms", "events", "deliveries")


def upgrade() -> None:
    if op.get_context().dialect.name != "sqlite":
        return
    connection = op.get_bind()
    # It takes a new table. Rows that refer to the old one are checked once all is back.
    op.execute("PRAGMA defer_foreign_keys = ON")
    for name in TABLES:
        table = sa.Table(name, sa.MetaData(), autoload_with=connection, sqlite_autoincrement=True)
        op.execute(f"CREATE TABLE old_rows AS SELECT * FROM {name}")
        table.drop(connection)
        table.create(connection)
        op.execute(f"INSERT INTO {name} SELECT * FROM old_rows")
        op.execute("DROP TABLE old_rows")
