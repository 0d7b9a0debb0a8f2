"""The tables, in types that SQLite and PostgreSQL share. A change here needs a migration."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)


class UtcTime(TypeDecorator[datetime]):
    """SQLite drops a time's zone, so times are stored in UTC and get their zone back on reading."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def _of_a_scan() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["stream_id", "sequence"], ["scans.stream_id", "scans.sequence"])


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(referred_table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

streams = Table(
    "streams",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("last_sequence", BigInteger, nullable=False, default=0),
)

scans = Table(
    "scans",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("part_id", Text, nullable=False),
    Column("measured_at", UtcTime, nullable=False),
    Column("digest", LargeBinary, nullable=False),  # of the measurement, to tell repeats apart
    Column("history", Boolean, nullable=False),
    UniqueConstraint("stream_id", "part_id", "measured_at"),
    Index(None, "stream_id", "measured_at"),
)

# Little-endian float64. They lie apart from `scans`, so that listing parts reads few pages.
measurements = Table(
    "measurements",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("x", LargeBinary),
    Column("z", LargeBinary, nullable=False),
    _of_a_scan(),
)

tags = Table(
    "tags",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("is_text", Boolean, nullable=False),  # otherwise the value is a JSON literal
    _of_a_scan(),
    Index(None, "stream_id", "name", "value", "sequence"),
)

models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False, index=True),
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("description", JSON, nullable=False),
    Column("scored", BigInteger, nullable=False, default=0),
)

# Apart from `models`, since SQLite rewrites a whole row each time that its count moves.
model_files = Table(
    "model_files",
    metadata,
    Column("model_id", ForeignKey("models.id"), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

limits = Table(
    "limits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model_id", ForeignKey("models.id"), nullable=False),
    Column("bounds", JSON, nullable=False),
)

# A stream's latest period names its limits, and through them its active model.
chart_periods = Table(
    "chart_periods",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False, index=True),
    Column("limits_id", ForeignKey("limits.id"), nullable=False),
    Column("first_sequence", BigInteger, nullable=False),
)

scores = Table(
    "scores",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("model_id", ForeignKey("models.id"), primary_key=True),
    Column("coordinates", JSON(none_as_null=True)),
    Column("t2", Double),
    Column("residual", Double),
    Column("missing", Double),
    Column("severity", Double, nullable=False),
    Column("flag", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    _of_a_scan(),
    Index(None, "stream_id", "model_id", "flag", "sequence"),
)

rejections = Table(
    "rejections",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("stream", Text, nullable=False),  # by name: a message may name one that doesn't exist
    Column("key", Text, nullable=False),  # the same for each delivery of one message
    Column("received_at", UtcTime, nullable=False, default=now),
    Column("part_id", Text),
    Column("cause", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    UniqueConstraint("stream", "key"),
    Index(None, "stream", "id"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False, index=True),
    Column("state", Text, nullable=False),
    Column("due_at", UtcTime, nullable=False),  # when it may be claimed; a lease pushes this on
    Column("lease", Text),
    Column("takeovers", Integer, nullable=False, default=0),  # trainers that died on this try
    Column("failures", Integer, nullable=False, default=0),
    Column("progress", Double, nullable=False, default=0),
    Column("step", Text, nullable=False, default=""),
    Column("error", Text),
    Column("model_id", ForeignKey("models.id")),  # set once only the backlog is left to do
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
)
