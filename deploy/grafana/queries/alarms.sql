SELECT
    id AS alarm, raised_at AS raised, CASE WHEN accepted THEN 'accepted' ELSE state END AS state,
    diagnosis ->> 'sentence' AS diagnosis, cause, action
FROM alarms
WHERE stream_id = (SELECT id FROM streams WHERE name = ${stream:sqlstring})
    AND (state <> 'closed' OR $__timeFilter(raised_at))
ORDER BY state = 'closed', id DESC
LIMIT 200
