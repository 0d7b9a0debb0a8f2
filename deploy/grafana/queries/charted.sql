-- The parts that a chart shows, each with the score and the limits of its period: 3,000 at most
-- that have a time, 3,000 that have none and so stand at their arrival, and 1,000 flagged ones.
WITH stream AS (
    SELECT id FROM streams WHERE name = ${stream:sqlstring}
), live AS NOT MATERIALIZED (
    SELECT sequence, measured_at FROM scans
    WHERE stream_id = (SELECT id FROM stream) AND NOT history AND $__timeFilter(measured_at)
), latest AS (
    SELECT * FROM live ORDER BY measured_at DESC LIMIT 2000
), span AS (
    SELECT min(measured_at) AS since, (SELECT min(measured_at) FROM latest) AS until FROM live
), earlier AS (
    SELECT part.* FROM span, generate_series(0, 999) AS step, LATERAL (
        SELECT sequence, measured_at FROM scans
        WHERE stream_id = (SELECT id FROM stream) AND NOT history
            AND measured_at >= since + (until - since) * step / 1000
            AND measured_at < since + (until - since) * (step + 1) / 1000
        ORDER BY measured_at LIMIT 1
    ) part
), undated AS (
    SELECT sequence, measured_at FROM scans
    WHERE stream_id = (SELECT id FROM stream) AND NOT history AND measured_at IS NULL
        AND $__timeFilter(arrived_at)
), thinned_undated AS (
    SELECT sequence, measured_at
    FROM (SELECT *, row_number() OVER (ORDER BY sequence DESC) AS age FROM undated) aged
    WHERE age <= 2000 OR age % (SELECT greatest(ceil((count(*) - 2000) / 1000.0)::int, 1) FROM undated) = 0
), flagged AS (
    SELECT * FROM (TABLE live UNION ALL TABLE undated) part
    WHERE sequence IN (SELECT sequence FROM scores WHERE stream_id = (SELECT id FROM stream) AND flag)
    ORDER BY sequence DESC LIMIT 1000
), periods AS MATERIALIZED (
    SELECT
        first_sequence, lead(first_sequence) OVER (ORDER BY period.id) AS next_sequence,
        limits.model_id, limits.bounds,
        ARRAY(
            SELECT (source ->> 'number')::int FROM json_array_elements(description -> 'sources') source
        ) AS numbers
    FROM chart_periods period
    JOIN limits ON limits.id = period.limits_id
    JOIN models ON models.id = limits.model_id
    WHERE period.stream_id = (SELECT id FROM stream)
), charted AS (
    SELECT
        sequence, measured_at IS NOT NULL AS is_dated, bounds, numbers, score.*,
        coalesce(measured_at, (
            SELECT arrived_at FROM scans
            WHERE stream_id = (SELECT id FROM stream) AND scans.sequence = part.sequence
        )) AS time
    FROM (TABLE latest UNION TABLE earlier UNION TABLE thinned_undated UNION TABLE flagged) part
    JOIN periods ON sequence >= first_sequence AND (sequence < next_sequence OR next_sequence IS NULL)
    CROSS JOIN LATERAL (
        SELECT coalesce(adjusted, coordinates) AS coordinates, t2, t2_limit, residual, residual_limit, flag
        FROM scores
        WHERE stream_id = (SELECT id FROM stream) AND scores.sequence = part.sequence
            AND scores.model_id = periods.model_id
        LIMIT 1
    ) score
)
