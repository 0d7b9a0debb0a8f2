-- Among the range's latest 100,000 live parts, which bounds the time that it takes.
SELECT verdict, count(*) AS parts, round(100.0 * count(*) / sum(count(*)) OVER (), 2) AS "%"
FROM (
    SELECT stream_id, sequence, model_id FROM scans
    WHERE stream_id = (SELECT id FROM streams WHERE name = ${stream:sqlstring}) AND NOT history
        AND ($__timeFilter(measured_at) OR measured_at IS NULL AND $__timeFilter(arrived_at))
    ORDER BY sequence DESC
    LIMIT 100000
) latest
JOIN scores USING (stream_id, sequence, model_id)
GROUP BY verdict
ORDER BY verdict DESC
