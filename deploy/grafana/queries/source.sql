-- Coordinates are listed by source number, and limits in the order of the model's sources.
-- A stream with no model has no source, and the variable is then any text, or nothing at all.
SELECT
    time, CASE WHEN is_dated THEN coordinate END AS part,
    CASE WHEN NOT is_dated THEN coordinate END AS "undated part, at its arrival",
    (pair ->> 0)::float8 AS "usual low", (pair ->> 1)::float8 AS "usual high",
    CASE WHEN flag THEN coordinate END AS flagged
FROM charted, unnest(numbers) WITH ORDINALITY AS source (number, place), LATERAL (
    SELECT (coordinates ->> (number - 1))::float8 AS coordinate,
        bounds -> 'sources' -> (place::int - 1) AS pair
) its
WHERE number::text = ANY (ARRAY[${source:sqlstring}]::text[])
ORDER BY time, sequence
