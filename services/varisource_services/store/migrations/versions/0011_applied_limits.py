"""Adjusted coordinates, the limits that were applied to a part, and alarms that were accepted."""

from itertools import pairwise

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_LAST_SEQUENCE = 2**62
_ROUNDING = 1 + 1e-9


def upgrade() -> None:
    op.add_column("scores", sa.Column("adjusted", sa.JSON))
    op.add_column("scores", sa.Column("t2_limit", sa.Double))
    op.add_column("scores", sa.Column("residual_limit", sa.Double))
    op.add_column(
        "alarms", sa.Column("accepted", sa.Boolean, nullable=False, server_default=sa.false())
    )
    if not op.get_context().as_sql:  # otherwise there are no rows to read
        _recover_applied_limits()


def _recover_applied_limits() -> None:
    """Where a value lies above its period's limit, and yet was judged by a wider one.

    Severity is the largest multiple of an applied limit, on a linear scale. So it gives the least
    that each limit can have been, which is the limit itself for a part's worst statistic.
    """
    connection, metadata = op.get_bind(), sa.MetaData()
    periods, limits, models, scores = (
        sa.Table(name, metadata, autoload_with=connection)
        for name in ("chart_periods", "limits", "models", "scores")
    )
    severity = sa.func.nullif(scores.c.severity, 0, type_=sa.Double)
    multiples = {"t2": severity * severity, "residual": severity}
    own: dict[int, dict[int, dict[str, float]]] = {}
    described = sa.select(models.c.stream_id, models.c.id, models.c.description)
    for stream_id, model_id, description in connection.execute(described):
        own.setdefault(stream_id, {})[model_id] = description["limits"]
    in_order = sa.select(periods.c.first_sequence, limits.c.model_id, limits.c.bounds)
    in_order = in_order.join_from(periods, limits).order_by(periods.c.id)
    for stream_id, by_model in own.items():
        rows = connection.execute(in_order.where(periods.c.stream_id == stream_id))
        starts = [(first, by_model | {model_id: bounds}) for first, model_id, bounds in rows]
        for (first, used), (stop, _) in pairwise([(1, by_model), *starts, (_LAST_SEQUENCE, {})]):
            span = scores.c.stream_id == stream_id, scores.c.sequence.between(first, stop - 1)
            for name, multiple in multiples.items():
                plain = sa.case(
                    {key: each[name] for key, each in used.items()}, value=scores.c.model_id
                )
                least = scores.c[name] / multiple
                wider = scores.c[name] > plain, least > plain * _ROUNDING
                connection.execute(
                    sa.update(scores).where(*span, *wider).values({f"{name}_limit": least})
                )
