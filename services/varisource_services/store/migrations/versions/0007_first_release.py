"""The tables of release 0.1.0.

SQLite reuses the id of a deleted row, unless told not to. Processes keep models and limits by id,
so a new stream could otherwise be scored by the model of a deleted one.
"""

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

revision = "0007"
down_revision = None

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(referred_table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)
Table(
    "attempts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("count", Integer, nullable=False),
)
Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", DateTime, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("stream", Text),
    Column("detail", JSON, nullable=False),
    Index(None, "stream"),
)
Table(
    "blob_store",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("identity", Text, nullable=False),
)
Table(
    "losses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("noticed_at", DateTime, nullable=False),
    Column("topic", Text, nullable=False),
    Column("partition", Integer, nullable=False),
    Column("expected_offset", BigInteger, nullable=False),
    Column("resumed_offset", BigInteger, nullable=False),
    UniqueConstraint("topic", "partition", "expected_offset"),
)
Table(
    "rejections",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("stream", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("received_at", DateTime, nullable=False),
    Column("part_id", Text),
    Column("cause", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Column("sequence", BigInteger),
    UniqueConstraint("stream", "key"),
    Index(None, "stream", "id"),
)
Table(
    "streams",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("last_sequence", BigInteger, nullable=False),
    Column("silence_id", Integer),
    Column("state", Text, nullable=False, server_default="running"),
    Column("heard_at", DateTime),
    Column("removed_until", BigInteger, nullable=False, server_default="0"),
    UniqueConstraint("name"),
    sqlite_autoincrement=True,
)
Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("role", Text, nullable=False, server_default="admin"),
    Column("streams", JSON),
    Column("created_at", DateTime),
    Column("revoked_at", DateTime),
    UniqueConstraint("digest"),
)
Table(
    "webhooks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("secret", Text, nullable=False),
    Column("streams", JSON),
    Column("created_at", DateTime, nullable=False),
)
Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False),
    Column("at", DateTime, nullable=False),
    Column("kind", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("logged_at", DateTime, nullable=False),
    Column("logged_by", Text, nullable=False),
    Index(None, "stream_id", "at"),
    sqlite_autoincrement=True,
)
Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False),
    Column("created_at", DateTime, nullable=False),
    Column("description", JSON, nullable=False),
    Column("scored", BigInteger, nullable=False),
    Index(None, "stream_id"),
    sqlite_autoincrement=True,
)
Table(
    "nominals",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("format", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
Table(
    "scans",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("part_id", Text, nullable=False),
    Column("measured_at", DateTime, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("history", Boolean, nullable=False),
    Column("model_id", Integer),
    Column("paused", Boolean, nullable=False, server_default=false()),
    Column("arrived_at", DateTime),
    ForeignKeyConstraint(["stream_id"], ["streams.id"]).ddl_if(dialect="sqlite"),
    UniqueConstraint("stream_id", "part_id", "measured_at"),
    Index(None, "stream_id", "measured_at"),
)
Table(
    "score_blocks",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("last_sequence", BigInteger, primary_key=True),
    Column("statistics", JSON, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
Table(
    "source_names",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False),
)
Table(
    "spent_blobs",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("blob_key", Text, nullable=False),
    Column("blob_sha256", Text, nullable=False),
)
Table(
    "baseline_scans",
    metadata,
    Column("model_id", ForeignKey("models.id"), primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
)
Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False),
    Column("state", Text, nullable=False),
    Column("due_at", DateTime, nullable=False),
    Column("lease", Text),
    Column("takeovers", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("progress", Double, nullable=False),
    Column("step", Text, nullable=False),
    Column("error", Text),
    Column("model_id", ForeignKey("models.id")),
    Column("kind", Text, nullable=False, server_default="first_model"),
    Column("request", JSON),
    Column("requested_by", Text),
    Column("created_at", DateTime),
    Column("scored_until", BigInteger, nullable=False, server_default="0"),
    Index(None, "stream_id"),
    sqlite_autoincrement=True,
)
Table(
    "limits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model_id", ForeignKey("models.id"), nullable=False),
    Column("bounds", JSON, nullable=False),
    Column("fitted", JSON),
    Column("origin", JSON),
    sqlite_autoincrement=True,
)
Table(
    "measurements",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("x", LargeBinary),
    Column("z", LargeBinary, nullable=False),
    ForeignKeyConstraint(["stream_id", "sequence"], ["scans.stream_id", "scans.sequence"]).ddl_if(
        dialect="sqlite"
    ),
)
Table(
    "model_files",
    metadata,
    Column("model_id", ForeignKey("models.id"), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
Table(
    "outbox",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("last_sequence", BigInteger, primary_key=True),
    Column("first_sequence", BigInteger, nullable=False),
    Column("model_id", ForeignKey("models.id"), nullable=False),
)
Table(
    "scores",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("model_id", Integer, primary_key=True),
    Column("coordinates", JSON),
    Column("t2", Double),
    Column("residual", Double),
    Column("missing", Double),
    Column("severity", Double, nullable=False),
    Column("flag", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("pose", JSON),
    Column("spot", JSON),
    Column("local", Double),
    ForeignKeyConstraint(["model_id"], ["models.id"]).ddl_if(dialect="sqlite"),
    ForeignKeyConstraint(["stream_id", "sequence"], ["scans.stream_id", "scans.sequence"]).ddl_if(
        dialect="sqlite"
    ),
    Index(None, "stream_id", "flag", "sequence"),
)
Table(
    "specifications",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("definition", JSON, nullable=False),
    Column("model_id", ForeignKey("models.id")),
)
Table(
    "surfaces",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("views", Integer, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("blob_key", Text),
    Column("blob_sha256", Text),
    Column("message", LargeBinary),
    ForeignKeyConstraint(["stream_id", "sequence"], ["scans.stream_id", "scans.sequence"]),
    Index(None, "blob_sha256"),
)
Table(
    "tags",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("is_text", Boolean, nullable=False),
    ForeignKeyConstraint(["stream_id", "sequence"], ["scans.stream_id", "scans.sequence"]).ddl_if(
        dialect="sqlite"
    ),
    Index(None, "stream_id", "name", "value", "sequence"),
)
Table(
    "chart_periods",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False),
    Column("limits_id", ForeignKey("limits.id"), nullable=False),
    Column("first_sequence", BigInteger, nullable=False),
    Column("parts", BigInteger, nullable=False, server_default="0"),
    Column("flagged", BigInteger, nullable=False, server_default="0"),
    Column("state", JSON),
    Column("started_at", DateTime),
    Column("cause", Text, nullable=False, server_default="model"),
    Index(None, "stream_id"),
    sqlite_autoincrement=True,
)
Table(
    "alarms",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False),
    Column("period_id", ForeignKey("chart_periods.id")),
    Column("raised_sequence", BigInteger, nullable=False),
    Column("raised_at", DateTime, nullable=False),
    Column("signal", JSON),
    Column("ended_sequence", BigInteger),
    Column("ended_at", DateTime),
    Column("state", Text, nullable=False),
    Column("repeats", Integer),
    Column("acknowledged_at", DateTime),
    Column("acknowledged_by", Text),
    Column("closed_sequence", BigInteger),
    Column("closed_at", DateTime),
    Column("closed_by", Text),
    Column("cause", Text),
    Column("action", Text),
    Column("kind", Text, nullable=False),
    Column("source", Integer),
    Column("diagnosis", JSON, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("charts_began", BigInteger, nullable=False),
    Column("window_first", BigInteger, nullable=False),
    Column("window_last", BigInteger),
    Column("diagnosed_until", BigInteger),
    Column("revision", Integer, nullable=False),
    Index(None, "stream_id"),
    Index(None, "stream_id", "state"),
    sqlite_autoincrement=True,
)
Table(
    "alarm_shapes",
    metadata,
    Column("alarm_id", ForeignKey("alarms.id", ondelete="CASCADE"), primary_key=True),
    Column("shapes", JSON, nullable=False),
)
Table(
    "deliveries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("webhook", ForeignKey("webhooks.name"), nullable=False),
    Column("alarm_id", ForeignKey("alarms.id")),
    Column("event", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("created_at", DateTime, nullable=False),
    Column("state", Text, nullable=False),
    Column("due_at", DateTime, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("body", Text),
    Column("error", Text),
    Index(None, "state", "due_at"),
    Index(None, "webhook"),
    sqlite_autoincrement=True,
)


def upgrade() -> None:
    metadata.create_all(op.get_bind(), checkfirst=False)
