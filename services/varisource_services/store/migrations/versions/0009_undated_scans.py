"""No invented times, tags that people have overruled, and what keeps growth in bounds."""

import json
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    on_sqlite = op.get_context().dialect.name == "sqlite"
    if on_sqlite:
        scans, rejections = _table("scans"), _table("rejections", sqlite_autoincrement=True)
        scans.c.measured_at.nullable = True
        _rebuild(scans)
        _rebuild(rejections)  # or a new one could take the id of one that was dismissed
    else:
        op.alter_column("scans", "measured_at", nullable=True)
    _index(
        "ix_scans_undated", "scans", "measured_at IS NULL", "stream_id", "arrived_at", "sequence"
    )
    _index("ix_rejections_open", "rejections", "sequence IS NULL", "stream", "id")
    op.drop_index("ix_audit_stream", "audit")
    op.create_index("ix_audit_stream_id", "audit", ["stream", "id"])
    op.add_column(
        "rejections", sa.Column("history", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "probes",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_probes"),
    )
    of_a_scan = sa.ForeignKeyConstraint(
        ["stream_id", "sequence"],
        ["scans.stream_id", "scans.sequence"],
        name="fk_former_tags_scans",
    )
    former = op.create_table(
        "former_tags",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("overruled", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "sequence", "name", "value", name="pk_former_tags"),
        *([of_a_scan] if on_sqlite else []),
    )
    if not op.get_context().as_sql:
        _forget_invented_times()
        op.bulk_insert(former, [row | {"overruled": True} for row in _overruled_tags()])
        _join_outbox_spans()


def _table(name: str, **options: Any) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind(), **options)


def _rebuild(table: sa.Table) -> None:
    """Rows that refer to the old one are checked once all is back."""
    op.execute("PRAGMA defer_foreign_keys = ON")
    op.execute(f"CREATE TABLE old_rows AS SELECT * FROM {table.name}")
    table.drop(op.get_bind())
    table.create(op.get_bind())
    op.execute(f"INSERT INTO {table.name} SELECT * FROM old_rows")
    op.execute("DROP TABLE old_rows")


def _index(name: str, table: str, where: str, *columns: str) -> None:
    only = sa.text(where)
    op.create_index(name, table, list(columns), sqlite_where=only, postgresql_where=only)


def _forget_invented_times() -> None:
    scans, blocks = _table("scans"), _table("score_blocks")
    time = scans.c.measured_at
    invented = (time >= datetime(1970, 1, 1)) & (time < datetime(1970, 1, 2))
    undated_streams = sa.select(scans.c.stream_id).where(invented)
    op.execute(blocks.delete().where(blocks.c.stream_id.in_(undated_streams)))  # they hold copies
    op.execute(scans.update().where(invented).values(measured_at=None))


def _overruled_tags() -> list[dict[str, Any]]:
    """The audit log has them. Entries from before a stream was made are a namesake's."""
    audit, scans, streams = _table("audit"), _table("scans"), _table("streams")
    connection, made = op.get_bind(), audit.alias()
    created = sa.select(made.c.stream, sa.func.max(made.c.id)).where(
        made.c.action == "stream.created"
    )
    made_at = dict(connection.execute(created.group_by(made.c.stream)).all())
    entries = (
        sa.select(audit.c.id, audit.c.stream, audit.c.detail, streams.c.id.label("stream_id"))
        .join_from(audit, streams, audit.c.stream == streams.c.name)
        .where(audit.c.action == "part.tagged")
    )
    found = set()
    for entry in connection.execute(entries).all():
        if entry.id < made_at.get(entry.stream, 0) or not entry.detail["before"]:
            continue
        its_scans = sa.select(scans.c.sequence).filter_by(
            stream_id=entry.stream_id, part_id=entry.detail["part_id"]
        )
        found |= {
            (entry.stream_id, sequence, name, was if isinstance(was, str) else json.dumps(was))
            for sequence in connection.scalars(its_scans)
            for name, was in entry.detail["before"].items()
        }
    return [
        dict(zip(("stream_id", "sequence", "name", "value"), row, strict=True)) for row in found
    ]


def _join_outbox_spans() -> None:
    outbox = _table("outbox")
    spans: list[dict[str, Any]] = []
    in_order = sa.select(outbox).order_by(outbox.c.stream_id, outbox.c.last_sequence)
    reached = None
    for row in op.get_bind().execute(in_order):
        if reached == (row.stream_id, row.model_id, row.first_sequence - 1):
            spans[-1]["last_sequence"] = row.last_sequence
        else:
            spans.append(row._asdict())
        reached = row.stream_id, row.model_id, row.last_sequence
    op.execute(outbox.delete())
    op.bulk_insert(outbox, spans)
