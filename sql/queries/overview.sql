-- Counts for operators. Each reads a bounded number of rows, and says so when there were more.

-- name: CountLive :many
-- CountLive groups the oldest live runs, where old versions are. If there are
-- more, it adds the newest, the leased, and those of each workflow that are due first.
WITH oldest AS (
    SELECT v.uid, v.workflow, v.status, v.version, v.replays, v.needs, v.flags FROM sagagen_schema.live v ORDER BY v.uid LIMIT @most::integer
), edge AS (
    SELECT o.uid FROM oldest o ORDER BY o.uid LIMIT 1 OFFSET (SELECT sqlc.arg(most)::integer - 1)
), others AS (
    (SELECT v.uid, v.workflow, v.status, v.version, v.replays, v.needs, v.flags FROM sagagen_schema.live v
        ORDER BY v.uid DESC LIMIT @extra::integer)
    UNION
    (SELECT v.uid, v.workflow, v.status, v.version, v.replays, v.needs, v.flags FROM sagagen_schema.live v
        WHERE v.worker IS NOT NULL ORDER BY v.worker LIMIT @extra::integer)
    UNION
    (SELECT c.uid, c.workflow, c.status, c.version, c.replays, c.needs, c.flags FROM unnest(@workflows::text[]) AS f(workflow), LATERAL (
        SELECT v.* FROM sagagen_schema.live v WHERE v.workflow = f.workflow AND v.worker IS NULL AND v.due IS NOT NULL
        ORDER BY v.due LIMIT @each::integer
    ) c)
), seen AS (
    SELECT o.* FROM oldest o
    UNION ALL
    SELECT o.* FROM others o WHERE EXISTS (SELECT 1 FROM edge) AND o.uid > (SELECT e.uid FROM edge e)
)
SELECT s.workflow::text AS workflow, s.status::text AS status, s.version::integer AS version, s.replays::integer AS replays,
    s.needs::integer AS needs, s.flags::smallint AS flags, count(*) AS runs
FROM seen s GROUP BY s.workflow, s.status, s.version, s.replays, s.needs, s.flags;

-- name: CountByIndex :many
-- CountByIndex counts the statuses that have an index, and the newest runs that ended, completed or not.
SELECT
    (SELECT count(*) FROM (SELECT 1 FROM sagagen_schema.live v WHERE v.status = 'needs_review'
        ORDER BY v.workflow LIMIT @most::integer) c) AS in_review,
    (SELECT count(*) FROM (SELECT 1 FROM sagagen_schema.ended d WHERE d.status = 'compensated' LIMIT @most::integer) c) AS compensated,
    (SELECT count(*) FROM (SELECT 1 FROM sagagen_schema.ended d WHERE d.status = 'terminated' LIMIT @most::integer) c) AS terminated,
    count(*) FILTER (WHERE e.status = 'completed') AS completed, count(*) AS ended
FROM (SELECT d.status FROM sagagen_schema.ended d ORDER BY d.uid DESC LIMIT (SELECT 2 * sqlc.arg(most)::integer)) e;

-- name: CountStarts :many
-- CountStarts groups the newest runs by the second in their uid.
WITH recent AS (
    (SELECT v.uid, ''::text AS outcome FROM sagagen_schema.live v WHERE v.uid >= @low::uuid ORDER BY v.uid DESC LIMIT @most::integer)
    UNION ALL
    (SELECT d.uid, d.status FROM sagagen_schema.ended d WHERE d.uid >= @low::uuid ORDER BY d.uid DESC LIMIT @most::integer)
)
SELECT (('x' || encode(uuid_send(r.uid), 'hex'))::bit(56)::bigint / 1000000)::bigint AS second, r.outcome::text AS outcome, count(*) AS runs
FROM recent r GROUP BY 1, 2;
