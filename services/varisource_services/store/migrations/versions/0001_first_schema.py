"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "rejections",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("part_id", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_rejections"),
        sa.UniqueConstraint("stream", "key", name="uq_rejections_stream_key"),
    )
    op.create_index("ix_rejections_stream_id", "rejections", ["stream", "id"])
    op.create_table(
        "streams",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("last_sequence", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_streams"),
        sa.UniqueConstraint("name", name="uq_streams_name"),
    )
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_tokens"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("description", sa.JSON(), nullable=False),
        sa.Column("scored", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_models_streams"),
        sa.PrimaryKeyConstraint("id", name="pk_models"),
    )
    op.create_index("ix_models_stream_id", "models", ["stream_id"])
    op.create_table(
        "scans",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("part_id", sa.Text(), nullable=False),
        sa.Column("measured_at", sa.DateTime(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("history", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_scans_streams"),
        sa.PrimaryKeyConstraint("stream_id", "sequence", name="pk_scans"),
        sa.UniqueConstraint(
            "stream_id", "part_id", "measured_at", name="uq_scans_stream_id_part_id_measured_at"
        ),
    )
    op.create_index("ix_scans_stream_id_measured_at", "scans", ["stream_id", "measured_at"])
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("takeovers", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("model_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_jobs_models"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_jobs_streams"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    op.create_index("ix_jobs_stream_id", "jobs", ["stream_id"])
    op.create_table(
        "limits",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("bounds", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_limits_models"),
        sa.PrimaryKeyConstraint("id", name="pk_limits"),
    )
    op.create_table(
        "measurements",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("x", sa.LargeBinary(), nullable=True),
        sa.Column("z", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["stream_id", "sequence"],
            ["scans.stream_id", "scans.sequence"],
            name="fk_measurements_scans",
        ),
        sa.PrimaryKeyConstraint("stream_id", "sequence", name="pk_measurements"),
    )
    op.create_table(
        "model_files",
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_model_files_models"),
        sa.PrimaryKeyConstraint("model_id", name="pk_model_files"),
    )
    op.create_table(
        "scores",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("coordinates", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("t2", sa.Double(), nullable=True),
        sa.Column("residual", sa.Double(), nullable=True),
        sa.Column("missing", sa.Double(), nullable=True),
        sa.Column("severity", sa.Double(), nullable=False),
        sa.Column("flag", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_scores_models"),
        sa.ForeignKeyConstraint(
            ["stream_id", "sequence"], ["scans.stream_id", "scans.sequence"], name="fk_scores_scans"
        ),
        sa.PrimaryKeyConstraint("stream_id", "sequence", "model_id", name="pk_scores"),
    )
    op.create_index(
        "ix_scores_stream_id_model_id_flag_sequence",
        "scores",
        ["stream_id", "model_id", "flag", "sequence"],
    )
    op.create_table(
        "tags",
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("is_text", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["stream_id", "sequence"], ["scans.stream_id", "scans.sequence"], name="fk_tags_scans"
        ),
        sa.PrimaryKeyConstraint("stream_id", "sequence", "name", name="pk_tags"),
    )
    op.create_index(
        "ix_tags_stream_id_name_value_sequence", "tags", ["stream_id", "name", "value", "sequence"]
    )
    op.create_table(
        "chart_periods",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("stream_id", sa.Integer(), nullable=False),
        sa.Column("limits_id", sa.Integer(), nullable=False),
        sa.Column("first_sequence", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["limits_id"], ["limits.id"], name="fk_chart_periods_limits"),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name="fk_chart_periods_streams"),
        sa.PrimaryKeyConstraint("id", name="pk_chart_periods"),
    )
    op.create_index("ix_chart_periods_stream_id", "chart_periods", ["stream_id"])
