-- name: EndedRuns :many
-- EndedRuns returns a page of the ended runs that were made before until. A run that ended before
-- some time was also made before it, so no index on the end is needed, and ending a run pays for none.
SELECT e.uid, e.ended_at, e.workflow FROM sagagen_schema.ended e
WHERE e.uid > @after::uuid AND e.uid < @until::uuid ORDER BY e.uid LIMIT @most::integer;

-- name: LockEndedRuns :many
SELECT r.uid FROM unnest(@uid::uuid[]) AS i(uid), LATERAL (
    SELECT u.uid FROM sagagen_schema.runs u
    WHERE u.uid = i.uid AND u.workflow = (SELECT e.workflow FROM sagagen_schema.ended e WHERE e.uid = i.uid) FOR UPDATE SKIP LOCKED
) r;

-- name: UnattendedRuns :many
-- UnattendedRuns drops the runs with an open finding, or with an alert that a worker is still trying to deliver.
SELECT i.uid::uuid AS uid FROM unnest(@uid::uuid[]) AS i(uid)
WHERE NOT EXISTS (SELECT 1 FROM sagagen_schema.findings f WHERE f.uid = i.uid AND f.closed_at IS NULL OFFSET 0)
    AND NOT EXISTS (SELECT 1 FROM sagagen_schema.alerts a WHERE a.uid = i.uid AND a.due > now() - interval '1 day' OFFSET 0);

-- name: DeleteRuns :many
-- DeleteRuns deletes every row of those of the given runs that have ended, and so frees their ids.
-- Lock them in an earlier statement, or a finding or alert that is being added is left behind.
WITH gone AS (
    DELETE FROM sagagen_schema.ended e WHERE e.uid = ANY (@uid::uuid[]) RETURNING e.uid, e.workflow
), runs AS (
    DELETE FROM sagagen_schema.runs r
    WHERE r.workflow = ANY (ARRAY(SELECT DISTINCT g.workflow FROM gone g)) AND r.uid = ANY (ARRAY(SELECT g.uid FROM gone g))
), history AS (
    DELETE FROM sagagen_schema.history y WHERE y.uid = ANY (ARRAY(SELECT g.uid FROM gone g))
), inbox AS (
    DELETE FROM sagagen_schema.inbox b WHERE b.uid = ANY (ARRAY(SELECT g.uid FROM gone g))
), findings AS (
    DELETE FROM sagagen_schema.findings f WHERE f.uid = ANY (ARRAY(SELECT g.uid FROM gone g))
), alerts AS (
    DELETE FROM sagagen_schema.alerts a WHERE a.uid = ANY (ARRAY(SELECT g.uid FROM gone g))
)
SELECT g.uid FROM gone g;

-- name: TrimRun :many
-- TrimRun deletes some of the rows before a live run's current history, except the first, and old mail that it has taken.
WITH run AS (
    SELECT v.uid, v.base, v.seen FROM sagagen_schema.live v
    WHERE v.uid = (SELECT r.uid FROM sagagen_schema.runs r WHERE r.id = @id::text AND r.workflow || '' = @workflow::text)
), history AS (
    DELETE FROM sagagen_schema.history y WHERE y.uid = (SELECT r.uid FROM run r) AND y.pos > 0 AND y.pos < (
        SELECT least(r.base, (SELECT min(z.pos) FROM sagagen_schema.history z WHERE z.uid = r.uid AND z.pos > 0) + 100000) FROM run r)
), inbox AS (
    DELETE FROM sagagen_schema.inbox b
    WHERE b.uid = (SELECT r.uid FROM run r) AND b.seq <= (SELECT r.seen FROM run r) AND b.sent_at < @before::timestamptz
)
SELECT r.uid FROM run r;
