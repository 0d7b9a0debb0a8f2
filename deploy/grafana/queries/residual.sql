SELECT
    measured_at AS time, residual AS part, (bounds ->> 'residual')::float8 AS "high limit",
    CASE WHEN flag THEN residual END AS flagged
FROM charted
ORDER BY measured_at, sequence
