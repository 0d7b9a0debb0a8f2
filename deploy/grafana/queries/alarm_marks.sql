-- Grafana reads a mark's text as HTML, so it holds nothing that a user wrote.
SELECT at AS time, 'Alarm ' || id || ': ' || replace(kind, '_', ' ') AS text
FROM (
    SELECT alarms.id, kind,
        CASE WHEN kind = 'silence' THEN raised_at ELSE coalesce(measured_at, arrived_at) END AS at
    FROM alarms
    JOIN scans ON scans.stream_id = alarms.stream_id AND scans.sequence = alarms.raised_sequence
    WHERE alarms.stream_id = (SELECT id FROM streams WHERE name = ${stream:sqlstring})
) marks
WHERE $__timeFilter(at)
ORDER BY id DESC
LIMIT 200
