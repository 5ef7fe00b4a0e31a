-- name: OverdueRuns :many
-- OverdueRuns finds runs that have long been due, or are held by one of the given dead workers.
(SELECT c.workflow, c.id FROM unnest(@workflows::text[]) AS f(workflow), LATERAL (
    SELECT v.workflow, v.id, v.due FROM sagagen_schema.live v
    WHERE v.workflow = f.workflow AND v.worker IS NULL AND v.due < @before::timestamptz
    ORDER BY v.due LIMIT @most::integer
) c ORDER BY c.due LIMIT @most::integer)
UNION ALL
(SELECT v.workflow, v.id FROM sagagen_schema.live v WHERE v.worker = ANY (@dead::bigint[]) LIMIT @most::integer);

-- name: BusyRuns :many
-- BusyRuns finds where a run that retries a step, or that workers take and leave, must be: leased, or due soon.
-- It returns the last row of the history of each that is old enough to be stuck.
WITH busy AS (
    (SELECT c.uid, c.workflow, c.id, c.flags FROM unnest(@workflows::text[]) AS f(workflow), LATERAL (
        SELECT v.uid, v.workflow, v.id, v.flags, v.due FROM sagagen_schema.live v
        WHERE v.workflow = f.workflow AND v.worker IS NULL AND v.due BETWEEN @since::timestamptz AND @until::timestamptz
        ORDER BY v.due LIMIT @most::integer
    ) c ORDER BY c.due LIMIT @most::integer)
    UNION ALL
    (SELECT c.uid, c.workflow, c.id, c.flags FROM unnest(@alive::bigint[]) AS w(id), LATERAL (
        SELECT v.uid, v.workflow, v.id, v.flags FROM sagagen_schema.live v WHERE v.worker = w.id AND v.uid < @high::uuid
        ORDER BY v.uid LIMIT @most::integer
    ) c LIMIT @most::integer)
)
SELECT b.workflow::text AS workflow, b.id::text AS id, b.flags::smallint AS flags,
    (SELECT y.data FROM sagagen_schema.history y WHERE b.uid < @high::uuid AND y.uid = b.uid ORDER BY y.pos DESC LIMIT 1)::bytea AS data
FROM busy b;
