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
    false,
    text,
)

from varisource.scoring.statistics import STORED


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


def _per_scan(table: str, **columns: str) -> ForeignKeyConstraint:
    """A key that only SQLite checks. On PostgreSQL, these cost more than storing the scans."""
    theirs = [f"{table}.{column}" for column in columns.values()]
    return ForeignKeyConstraint(list(columns), theirs, info={"only_on": "sqlite"})


def _of_a_scan() -> ForeignKeyConstraint:
    return _per_scan("scans", stream_id="stream_id", sequence="sequence")


def _partial_index(name: str, where: str, *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(referred_table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

IN_USE = ("running", "paused")  # a stream's other states are "archived" and "deleting"

streams = Table(
    "streams",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("last_sequence", BigInteger, nullable=False, default=0),
    Column("state", Text, nullable=False, server_default="running"),
    Column("heard_at", UtcTime),  # when a live scan last came, or the stream was resumed
    Column("silence_id", Integer),  # the alarm for a silence that no live scan has ended yet
    # Up to this scan, retention has left only the raw scans of baselines.
    Column("removed_until", BigInteger, nullable=False, server_default="0"),
    # A station's name, in its own row and in those of its part numbers. It is no foreign key,
    # whose check would wait for the station's lock while holding a part number's.
    Column("station", Text),
    Column("part_number", Text),
    Column("rules", Integer),  # the latest version, if there is one
    Column("holding", Boolean, nullable=False, server_default=false()),  # a new scan may be held
    Index(None, "station", "part_number", unique=True),
)

scans = Table(
    "scans",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("part_id", Text, nullable=False),
    Column("measured_at", UtcTime),  # null if it came with none; its digest then stands in
    Column("digest", LargeBinary, nullable=False),  # of the measurement, to tell repeats apart
    Column("history", Boolean, nullable=False),
    Column("model_id", Integer),  # whose score it is shown with; null while it waits
    Column("paused", Boolean, nullable=False, server_default=false()),  # the stream was, as it came
    Column("arrived_at", UtcTime),  # by the service's clock
    _per_scan("streams", stream_id="id"),
    UniqueConstraint("stream_id", "part_id", "measured_at"),
    Index(None, "stream_id", "measured_at"),
    _partial_index(
        "ix_scans_undated", "measured_at IS NULL", "stream_id", "arrived_at", "sequence"
    ),
)

# Little-endian float64. They lie apart from `scans`, so that listing parts reads few pages.
measurements = Table(
    "measurements",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("x", LargeBinary),
    Column("z", LargeBinary, nullable=False),
    Column("channels", Text),  # how x and z divide: see packing.py
    _of_a_scan(),
)

# Binary messages. One lies in its row only if it is small, or if there is no blob store.
surfaces = Table(
    "surfaces",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("views", Integer, nullable=False),
    Column("size", BigInteger, nullable=False),  # of its arrays, decoded
    Column("blob_key", Text),
    Column("blob_sha256", Text, index=True),
    Column("message", LargeBinary),
    ForeignKeyConstraint(["stream_id", "sequence"], ["scans.stream_id", "scans.sequence"]),
)

# Blobs whose scans retention has removed, until the store is rid of them too.
spent_blobs = Table(
    "spent_blobs",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("blob_key", Text, nullable=False),
    Column("blob_sha256", Text, nullable=False),
)

# One row, with the text that the store holds too.
blob_store = Table(
    "blob_store",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("identity", Text, nullable=False),
)

nominals = Table(
    "nominals",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("format", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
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

# Values that tags have had. Sending a scan again brings none back that a person has overruled.
former_tags = Table(
    "former_tags",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("overruled", Boolean, nullable=False),
    _of_a_scan(),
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

# The scans that a model was fitted on. An uploaded model has none.
baseline_scans = Table(
    "baseline_scans",
    metadata,
    Column("model_id", ForeignKey("models.id"), primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
)

limits = Table(
    "limits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model_id", ForeignKey("models.id"), nullable=False),
    Column("bounds", JSON, nullable=False),
    Column("fitted", JSON(none_as_null=True)),  # in full, unless they are the model's own
    Column("origin", JSON(none_as_null=True)),  # likewise: who took them, from which parts, and why
)

# A stream's latest period names its limits, and through them its active model.
chart_periods = Table(
    "chart_periods",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False, index=True),
    Column("limits_id", ForeignKey("limits.id"), nullable=False),
    Column("first_sequence", BigInteger, nullable=False),
    Column("state", JSON(none_as_null=True)),  # of the charts, once a live scan has come
    Column("started_at", UtcTime, default=now),
    Column("cause", Text, nullable=False, server_default="model"),
    Column("parts", BigInteger, nullable=False, server_default="0"),  # live ones
    Column("flagged", BigInteger, nullable=False, server_default="0"),
)

scores = Table(
    "scores",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("model_id", Integer, primary_key=True),
    Column("coordinates", JSON(none_as_null=True)),
    *(Column(name, Double) for name in STORED),
    Column("severity", Double, nullable=False),
    Column("flag", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("pose", JSON(none_as_null=True)),
    Column("spot", JSON(none_as_null=True)),
    # Null where they are `coordinates`, and the limits as they stand.
    Column("adjusted", JSON(none_as_null=True)),
    Column("t2_limit", Double),
    Column("residual_limit", Double),
    # A re-scoring copies these from the scan's first score. The last three are null with no rules.
    Column("verdict", Text, nullable=False, server_default="none"),
    Column("verdict_reasons", JSON(none_as_null=True)),
    Column("rules", Integer),
    Column("quantities", JSON(none_as_null=True)),
    _of_a_scan(),
    _per_scan("models", model_id="id"),
    Index(None, "stream_id", "flag", "sequence"),
    _partial_index("ix_scores_failed", "verdict = 'fail'", "stream_id", "sequence"),
)

# Copies of what charts show, for full runs of sequence numbers. Any row can be made again.
score_blocks = Table(
    "score_blocks",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("last_sequence", BigInteger, primary_key=True),
    Column("statistics", JSON, nullable=False),  # their names, in the order of `content`
    Column("content", LargeBinary, nullable=False),
)

alarms = Table(
    "alarms",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False, index=True),
    Column("period_id", ForeignKey("chart_periods.id")),  # null for a line silent before any model
    Column("raised_sequence", BigInteger, nullable=False),
    Column("raised_at", UtcTime, nullable=False, default=now),
    Column("signal", JSON(none_as_null=True)),  # what the charts saw; null for a silent line
    Column("ended_sequence", BigInteger),
    Column("ended_at", UtcTime),
    Column("state", Text, nullable=False),
    Column("repeats", Integer),  # an earlier alarm's id
    Column("acknowledged_at", UtcTime),
    Column("acknowledged_by", Text),
    Column("closed_sequence", BigInteger),  # the stream's last by then
    Column("closed_at", UtcTime),
    Column("closed_by", Text),
    Column("cause", Text),
    Column("action", Text),
    Column("accepted", Boolean, nullable=False, server_default=false()),  # as the new normal
    Column("kind", Text, nullable=False),  # these two repeat the diagnosis, for queries
    Column("source", Integer),
    Column("diagnosis", JSON, nullable=False),
    Column("failed", Boolean, nullable=False, default=False),  # the last try at a diagnosis
    Column("charts_began", BigInteger, nullable=False),  # no diagnosis reaches back past this
    Column("window_first", BigInteger, nullable=False),  # the parts that the diagnosis may rest on
    Column("window_last", BigInteger),  # null while more may come
    Column("diagnosed_until", BigInteger),  # null where it must be worked out again
    Column("revision", Integer, nullable=False, default=0),  # counts how often it was outdated
    Index(None, "stream_id", "state"),
)

# Apart from `alarms`, so that listing them reads few pages.
alarm_shapes = Table(
    "alarm_shapes",
    metadata,
    Column("alarm_id", ForeignKey("alarms.id", ondelete="CASCADE"), primary_key=True),
    Column("shapes", JSON, nullable=False),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False, index=True),
    Column("alarm_id", ForeignKey("alarms.id")),
    Column("action", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("parts", BigInteger, nullable=False),
    Column("standing", Boolean, nullable=False),  # a hold that takes new suspects too
    Column("decided_at", UtcTime, nullable=False, default=now),
    Column("decided_by", Text, nullable=False),
)

# The parts of each decision.
dispositions = Table(
    "dispositions",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("decision_id", ForeignKey("decisions.id"), primary_key=True),
    Column("part_id", Text, nullable=False, index=True),
    Column("alarm", Integer, nullable=False),  # these two repeat the decision; 0 is no alarm
    Column("state", Text, nullable=False),
    Index(None, "stream_id", "alarm"),
)

events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False),
    Column("at", UtcTime, nullable=False),
    Column("kind", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("logged_at", UtcTime, nullable=False, default=now),
    Column("logged_by", Text, nullable=False),
    Index(None, "stream_id", "at"),
)

source_names = Table(
    "source_names",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False),
)

specifications = Table(
    "specifications",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("definition", JSON, nullable=False),
    Column("model_id", ForeignKey("models.id")),  # for one on a source: the model it was set for
)

gauge_studies = Table(
    "gauge_studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("stream_id", ForeignKey("streams.id"), nullable=False, index=True),
    Column("model", ForeignKey("models.id"), nullable=False),
    Column("file", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("created_by", Text, nullable=False),
    Column("kind", Text, nullable=False),  # these two repeat the study, for the list
    Column("ratings", JSON, nullable=False),
    Column("study", Text, nullable=False),
)

# What verdicts went by. A version never changes.
rules = Table(
    "rules",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("specifications", JSON, nullable=False),
    Column("models", JSON, nullable=False),
    Column("fail_flagged", Boolean, nullable=False),
    Column("first_sequence", BigInteger, nullable=False),
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("created_by", Text, nullable=False),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("url", Text, nullable=False),  # only what may be shown of it
    Column("secret", Text, nullable=False),  # with the whole URL, under seal
    Column("streams", JSON(none_as_null=True)),  # names; null for every stream
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("stopped_at", UtcTime),  # when its receiver said that it is gone
    Column("not_before", UtcTime),  # as its receiver asked
    Column("kind", Text, nullable=False, server_default="signed"),
    Column("sender", Text),
    Column("recipients", JSON(none_as_null=True)),
    Column("workbench_url", Text),
    Column("escalate_after_minutes", Integer),
)

# The outbox of the webhooks.
deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("webhook", ForeignKey("webhooks.name"), nullable=False, index=True),
    Column("alarm_id", ForeignKey("alarms.id")),  # null for a trial message
    Column("event", Text, nullable=False),
    Column("key", Text, nullable=False),  # the same on each try, for the receiver to drop repeats
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("state", Text, nullable=False),
    Column("due_at", UtcTime, nullable=False),  # a try in hand pushes this on
    Column("tries", Integer, nullable=False, default=0),
    Column("body", Text),  # fixed at the first try
    Column("error", Text),
    Column("reached", JSON(none_as_null=True)),  # the recipients who have had an e-mail already
    Index(None, "state", "due_at"),
)

# Spans of scans whose results have yet to reach Kafka.
outbox = Table(
    "outbox",
    metadata,
    Column("stream_id", ForeignKey("streams.id"), primary_key=True),
    Column("last_sequence", BigInteger, primary_key=True),
    Column("first_sequence", BigInteger, nullable=False),
    Column("model_id", ForeignKey("models.id"), nullable=False),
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
    Column("sequence", BigInteger),  # of the scan that it has since been stored as
    Column("stored_in", Text),  # the name of that scan's stream
    Column("history", Boolean, nullable=False, server_default=false()),  # it was sent as such
    UniqueConstraint("stream", "key"),
    Index(None, "stream", "id"),
    _partial_index("ix_rejections_open", "sequence IS NULL", "stream", "id"),
)

# Kafka messages that a worker had in hand. A row outlasts the work only if the worker died.
attempts = Table(
    "attempts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("count", Integer, nullable=False),
)

# Written and emptied again, to learn whether a database that refused scans has room now.
probes = Table(
    "probes",
    metadata,
    Column("key", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# All that lies before these offsets is stored here, so they go back in time with the database.
offsets = Table(
    "offsets",
    metadata,
    Column("consumer_group", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("topic_id", Text, nullable=False),
    Column("next_offset", BigInteger, nullable=False),
)

# Offsets that Kafka deleted before any worker read them.
losses = Table(
    "losses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("noticed_at", UtcTime, nullable=False, default=now),
    Column("topic", Text, nullable=False),
    Column("partition", Integer, nullable=False),
    Column("expected_offset", BigInteger, nullable=False),
    Column("resumed_offset", BigInteger, nullable=False),
    UniqueConstraint("topic", "partition", "expected_offset"),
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
    Column("model_id", ForeignKey("models.id")),  # set once only scoring is left to do
    Column("kind", Text, nullable=False, server_default="first_model"),
    Column("request", JSON(none_as_null=True)),
    Column("requested_by", Text),
    Column("created_at", UtcTime, default=now),
    Column("scored_until", BigInteger, nullable=False, server_default="0"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("role", Text, nullable=False, server_default="admin"),
    Column("streams", JSON(none_as_null=True)),  # the names that a line may send to
    Column("created_at", UtcTime, default=now),
    Column("revoked_at", UtcTime),
)

# Browsers that are signed in.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),  # of the cookie
    Column("token_digest", LargeBinary, nullable=False),
    Column("created_at", UtcTime, nullable=False, default=now),
    Column("expires_at", UtcTime, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", UtcTime, nullable=False, default=now),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("stream", Text),
    Column("detail", JSON, nullable=False),
    Index(None, "stream", "id"),
)
