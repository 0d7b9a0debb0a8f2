SELECT
    measured_at AS time, t2 AS part, (bounds ->> 't2')::float8 AS "high limit",
    CASE WHEN flag THEN t2 END AS flagged
FROM charted
ORDER BY measured_at, sequence
