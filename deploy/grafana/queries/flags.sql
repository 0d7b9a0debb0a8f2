SELECT scans.measured_at AS measured, scans.part_id AS part, scores.severity, scores.reason
FROM scores
JOIN scans USING (stream_id, sequence, model_id)
WHERE stream_id = (SELECT id FROM streams WHERE name = ${stream:sqlstring})
    AND scores.flag AND NOT scans.history AND $__timeFilter(scans.measured_at)
ORDER BY sequence DESC
LIMIT 200
