SELECT
    state, last_sequence AS scans, heard_at AS "last heard", settings ->> 'unit' AS unit,
    (SELECT count(*) FROM alarms WHERE stream_id = streams.id AND state <> 'closed') AS "open alarms"
FROM streams
WHERE name = ${stream:sqlstring}
