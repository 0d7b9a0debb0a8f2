SELECT
    time, CASE WHEN is_dated THEN t2 END AS part,
    CASE WHEN NOT is_dated THEN t2 END AS "undated part, at its arrival",
    coalesce(t2_limit, (bounds ->> 't2')::float8) AS "high limit", CASE WHEN flag THEN t2 END AS flagged
FROM charted
ORDER BY time, sequence
