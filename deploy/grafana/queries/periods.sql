SELECT
    started_at AS started, cause, limits.model_id AS model, parts, flagged,
    100 * flagged::float8 / nullif(parts, 0) AS "flagged, %"
FROM chart_periods period
JOIN limits ON limits.id = period.limits_id
WHERE stream_id = (SELECT id FROM streams WHERE name = ${stream:sqlstring})
ORDER BY period.id DESC
LIMIT 200
