SELECT left(stream, 64) AS stream, cause, count(*) AS open, max(received_at) AS latest
FROM (SELECT stream, cause, received_at, sequence FROM rejections ORDER BY id DESC LIMIT 100000) recent
WHERE sequence IS NULL
GROUP BY 1, 2
ORDER BY latest DESC
LIMIT 200
