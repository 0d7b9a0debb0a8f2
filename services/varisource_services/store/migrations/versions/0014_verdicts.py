"""Verdicts, and the versions of the rules that give them."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("streams", sa.Column("rules", sa.Integer))
    op.add_column("scores", sa.Column("verdict", sa.Text, nullable=False, server_default="none"))
    op.add_column("scores", sa.Column("verdict_reasons", sa.JSON))
    op.add_column("scores", sa.Column("rules", sa.Integer))
    op.add_column("scores", sa.Column("quantities", sa.JSON))
    failed = sa.text("verdict = 'fail'")
    op.create_index(
        "ix_scores_failed",
        "scores",
        ["stream_id", "sequence"],
        sqlite_where=failed,
        postgresql_where=failed,
    )
    rules = op.create_table(
        "rules",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("specifications", sa.JSON, nullable=False),
        sa.Column("models", sa.JSON, nullable=False),
        sa.Column("fail_flagged", sa.Boolean, nullable=False),
        sa.Column("first_sequence", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "version", name="pk_rules"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_rules_streams"),
    )
    if not op.get_context().as_sql:  # otherwise there are no rows to read
        _first_versions(rules)


def _first_versions(rules: sa.Table) -> None:
    """The specifications that a stream has judge its scans from now on."""
    connection, metadata = op.get_bind(), sa.MetaData()
    streams, specifications = (
        sa.Table(name, metadata, autoload_with=connection) for name in ("streams", "specifications")
    )
    every = connection.execute(sa.select(specifications)).all()
    for stream in connection.execute(sa.select(*streams.c["id", "last_sequence"])).all():
        own = sorted((row for row in every if row.stream_id == stream.id), key=lambda row: row.name)
        if not own:
            continue
        first = rules.insert().values(
            stream_id=stream.id,
            version=1,
            specifications={row.name: row.definition for row in own},
            models={row.name: row.model_id for row in own if row.model_id},
            fail_flagged=False,
            first_sequence=stream.last_sequence + 1,
            created_at=datetime.now(UTC).replace(tzinfo=None),
            created_by="(upgrade)",
        )
        connection.execute(first)
        connection.execute(streams.update().filter_by(id=stream.id).values(rules=1))
