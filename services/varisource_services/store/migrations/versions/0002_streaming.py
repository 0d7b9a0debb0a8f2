"""Kafka's bookkeeping, the registry's jobs, roles and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_columns()
    _add_tables()
    op.drop_index("ix_scores_stream_id_model_id_flag_sequence", "scores")
    op.create_index(
        "ix_scores_stream_id_flag_sequence", "scores", ["stream_id", "flag", "sequence"]
    )
    if op.get_context().dialect.name == "postgresql":
        for table in ("measurements", "tags", "scores"):
            op.drop_constraint(f"fk_{table}_scans", table)
        op.drop_constraint("fk_scores_models", "scores")
        op.drop_constraint("fk_scans_streams", "scans")
    # So far a stream had one period at most, and its model had scored every scan.
    op.execute(
        "UPDATE scans SET model_id = (SELECT model_id FROM chart_periods"
        " JOIN limits ON limits.id = limits_id WHERE chart_periods.stream_id = scans.stream_id)"
    )
    if not op.get_context().as_sql:
        _describe_first_models(op.get_bind())


def _describe_first_models(connection: sa.Connection) -> None:
    """A version now carries its settings, limits and baseline. One never activated is dropped."""
    unused = "SELECT id FROM models WHERE id NOT IN (SELECT model_id FROM limits)"
    op.execute(f"UPDATE jobs SET model_id = NULL WHERE model_id IN ({unused})")
    for table, column in (("scores", "model_id"), ("model_files", "model_id"), ("models", "id")):
        op.execute(f"DELETE FROM {table} WHERE {column} IN ({unused})")
    query = sa.text(
        "SELECT models.id, description, settings, bounds FROM models"
        " JOIN streams ON streams.id = stream_id JOIN limits ON model_id = models.id"
    ).columns(description=sa.JSON, settings=sa.JSON, bounds=sa.JSON)
    models = sa.table("models", sa.column("id"), sa.column("description", sa.JSON))
    baselines = sa.table("baseline_scans", sa.column("model_id"), sa.column("sequence"))
    for model_id, old, settings, limits in connection.execute(query).all():
        unfit = {scan["sequence"] for scan in old["left_out"]}
        used = [n for n in range(old["first_sequence"], old["last_sequence"] + 1) if n not in unfit]
        new = old | {name: settings[name] for name in ("n_sources", "recipe", "unit", "x_unit")}
        new |= {"seed": 0, "origin": "first_model", "created_by": "(trainer)", "limits": limits}
        new |= {"job": None, "baseline": None, "comparison": None, "error_curve": []}
        new["baseline_parts"] = len(used)
        new["sources"] = [source | {"match": None} for source in old["sources"]]
        connection.execute(models.update().where(models.c.id == model_id).values(description=new))
        connection.execute(
            baselines.insert(), [{"model_id": model_id, "sequence": n} for n in used]
        )


def _add_columns() -> None:
    for table, column in (
        ("scans", sa.Column("model_id", sa.Integer)),
        ("chart_periods", sa.Column("trend", sa.JSON)),
        ("rejections", sa.Column("sequence", sa.BigInteger)),
        ("jobs", sa.Column("kind", sa.Text, nullable=False, server_default="first_model")),
        ("jobs", sa.Column("request", sa.JSON)),
        ("jobs", sa.Column("requested_by", sa.Text)),
        ("jobs", sa.Column("created_at", sa.DateTime)),
        ("jobs", sa.Column("scored_until", sa.BigInteger, nullable=False, server_default="0")),
        ("tokens", sa.Column("role", sa.Text, nullable=False, server_default="admin")),
        ("tokens", sa.Column("streams", sa.JSON)),
        ("tokens", sa.Column("created_at", sa.DateTime)),
        ("tokens", sa.Column("revoked_at", sa.DateTime)),
    ):
        op.add_column(table, column)


def _add_tables() -> None:
    op.create_table(
        "baseline_scans",
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("model_id", "sequence", name="pk_baseline_scans"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_baseline_scans_models"),
    )
    op.create_table(
        "outbox",
        sa.Column("stream_id", sa.Integer, nullable=False),
        sa.Column("last_sequence", sa.BigInteger, nullable=False),
        sa.Column("first_sequence", sa.BigInteger, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "last_sequence", name="pk_outbox"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_outbox_streams"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_outbox_models"),
    )
    op.create_table(
        "attempts",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("count", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_attempts"),
    )
    op.create_table(
        "losses",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("noticed_at", sa.DateTime, nullable=False),
        sa.Column("topic", sa.Text, nullable=False),
        sa.Column("partition", sa.Integer, nullable=False),
        sa.Column("expected_offset", sa.BigInteger, nullable=False),
        sa.Column("resumed_offset", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_losses"),
        sa.UniqueConstraint(
            "topic",
            "partition",
            "expected_offset",
            name="uq_losses_topic_partition_expected_offset",
        ),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("stream", sa.Text),
        sa.Column("detail", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
    )
    op.create_index("ix_audit_stream", "audit", ["stream"])
