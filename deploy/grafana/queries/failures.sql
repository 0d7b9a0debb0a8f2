SELECT
    measured_at AS measured, arrived_at AS arrived, part_id AS part, rules,
    (SELECT string_agg(each ->> 'message', ' ') FROM json_array_elements(verdict_reasons) each) AS why
FROM scores
JOIN scans USING (stream_id, sequence, model_id)
WHERE stream_id = (SELECT id FROM streams WHERE name = ${stream:sqlstring})
    AND verdict = 'fail' AND NOT history
    AND ($__timeFilter(measured_at) OR measured_at IS NULL AND $__timeFilter(arrived_at))
ORDER BY sequence DESC
LIMIT 200
