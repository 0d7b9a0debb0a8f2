SELECT
    time, CASE WHEN is_dated THEN residual END AS part,
    CASE WHEN NOT is_dated THEN residual END AS "undated part, at its arrival",
    coalesce(residual_limit, (bounds ->> 'residual')::float8) AS "high limit",
    CASE WHEN flag THEN residual END AS flagged
FROM charted
ORDER BY time, sequence
