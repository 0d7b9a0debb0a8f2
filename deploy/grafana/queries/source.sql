-- Coordinates are listed by source number, and limits in the order of the model's sources.
SELECT
    measured_at AS time, coordinate AS part,
    (pair ->> 0)::float8 AS "low limit", (pair ->> 1)::float8 AS "high limit",
    CASE WHEN flag THEN coordinate END AS flagged
FROM charted, CAST(${source:sqlstring} AS int) AS number, LATERAL (
    SELECT (coordinates ->> (number - 1))::float8 AS coordinate,
        bounds -> 'sources' -> (array_position(numbers, number) - 1) AS pair
) its
ORDER BY measured_at, sequence
