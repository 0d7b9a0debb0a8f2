"""Many parts, made by the database itself, and a count of the work that a request costs it."""

from contextlib import contextmanager

from sqlalchemy import Engine, event, text

from varisource_services.store import streams

NUMBERS = (
    "WITH RECURSIVE numbers(n) AS "
    "(SELECT :first + 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < :last) "
)
TIMES = {
    "sqlite": "datetime('2026-01-01', n || ' seconds') || '.000000'",
    "postgresql": "timestamp '2026-01-01' + n * interval '1 second'",
}
COORDINATES = "'[' || (n % 1000) || ', 0.5]'"
LONG_NUMBER = "(CAST(n % 9973 AS double precision) / 9967)"


def fill(database, name, total, long_numbers=False):
    """Bring a trained stream to `total` scans. Scan n is part b<n>, n seconds into 2026.

    One in 100 is flagged, a lot has 500, and the coordinate on source 1 is n % 1000.
    With `long_numbers`, scores have as many digits as real ones instead, which exports must print.
    """
    number = LONG_NUMBER if long_numbers else "1"
    places = f"'[' || {number} || ',' || (0.5 - {number}) || ']'" if long_numbers else COORDINATES
    with database.write() as connection:
        stream, dialect = streams.get(connection, name), connection.dialect.name
        coordinates = places if dialect == "sqlite" else f"CAST({places} AS json)"
        rows = {
            "scans (stream_id, sequence, part_id, measured_at, digest, history, model_id)": (
                f"'b' || n, {TIMES[dialect]}, :digest, false, :model"
            ),
            "scores (stream_id, sequence, model_id, coordinates, t2, residual, missing, severity, "
            "flag, reason)": (
                f":model, {coordinates}, {number}, {number}, 0, {number}, n % 100 = 0, ''"
            ),
            "tags (stream_id, sequence, name, value, is_text)": "'lot', 'L' || (n / 500), true",
            "tags (stream_id, sequence, value, name, is_text)": "'' || (n % 4), 'cavity', false",
        }
        values = {"stream": stream.id, "model": stream.active_model, "digest": b""}
        values |= {"first": stream.last_sequence + 1, "last": total}
        for table, row in rows.items():
            statement = f"{NUMBERS} INSERT INTO {table} SELECT :stream, n, {row} FROM numbers"
            connection.execute(text(statement), values)
        connection.execute(
            text("UPDATE streams SET last_sequence = :last WHERE id = :stream"), values
        )


@contextmanager
def recorded_queries():
    """Yield a list that receives each SELECT, with its parameters."""
    queries = []

    def record(connection, cursor, statement, parameters, context, many):
        if statement.startswith("SELECT"):
            queries.append((statement, parameters))

    event.listen(Engine, "before_cursor_execute", record)
    try:
        yield queries
    finally:
        event.remove(Engine, "before_cursor_execute", record)


def work_of(database, queries):
    """Pages touched on PostgreSQL, and steps of the virtual machine on SQLite."""
    work = 0

    def step():
        nonlocal work
        work += 1

    with database.read() as connection:
        driver = connection.connection.driver_connection
        for statement, parameters in queries:
            if connection.dialect.name == "sqlite":
                driver.set_progress_handler(step, 10)
                connection.exec_driver_sql(statement, parameters).all()
                driver.set_progress_handler(None, 0)
            else:
                explain = f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {statement}"
                plan = connection.exec_driver_sql(explain, parameters).scalar()[0]["Plan"]
                work += plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]
    return work
