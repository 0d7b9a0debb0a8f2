-- Those of every model that has been in use, each under its latest name. A source that
-- states no unit is an arc length, in the readings' unit.
SELECT DISTINCT ON (source.number)
    source.number || ': ' || coalesce(given.name, source.name)
        || coalesce(' (' || nullif(coalesce(source.unit, models.description ->> 'unit'), '') || ')', '')
        || coalesce(', adjusted for ' || (
            SELECT string_agg(tag, ', ') FROM json_array_elements_text(limits.bounds -> 'adjusted_for') tag
        ), '') AS __text,
    source.number::text AS __value
FROM streams
JOIN chart_periods period ON period.stream_id = streams.id
JOIN limits ON limits.id = period.limits_id
JOIN models ON models.id = limits.model_id
CROSS JOIN json_to_recordset(models.description -> 'sources') AS source (number int, name text, unit text)
LEFT JOIN source_names given ON given.stream_id = streams.id AND given.number = source.number
WHERE streams.name = ${stream:sqlstring}
ORDER BY source.number, period.id DESC
