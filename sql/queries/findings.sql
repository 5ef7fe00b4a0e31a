-- name: AddFinding :many
-- The lock on the run keeps retention from deleting it meanwhile. Citus needs it in a WITH.
WITH held AS (
    SELECT u.uid, u.workflow, u.id FROM sagagen_schema.runs u
    WHERE u.id = @id::text AND u.workflow || '' = @workflow::text AND u.uid = @uid::uuid FOR SHARE
)
INSERT INTO sagagen_schema.findings (finding, uid, step_key, found_at, generation, op, kind, step, workflow, id)
SELECT @finding::uuid, r.uid, @step_key::uuid, now(), @generation::integer, @op::integer, @kind::text, @step::text, r.workflow, r.id
FROM held r
ON CONFLICT (finding) DO NOTHING
RETURNING finding;

-- name: GetFinding :many
SELECT f.* FROM sagagen_schema.findings f WHERE f.finding = @finding::uuid;

-- name: RunFindings :many
SELECT f.* FROM sagagen_schema.findings f
WHERE f.uid = (SELECT r.uid FROM sagagen_schema.runs r WHERE r.id = @id::text AND r.workflow || '' = @workflow::text)
    AND (f.found_at, f.finding) < (@before_at::timestamptz, @before::uuid) AND (@closed::boolean OR f.closed_at IS NULL)
ORDER BY f.found_at DESC, f.finding DESC LIMIT @most::integer;

-- name: OpenFindings :many
SELECT f.* FROM sagagen_schema.findings f
WHERE f.closed_at IS NULL AND (f.found_at, f.finding) < (@before_at::timestamptz, @before::uuid) AND @workflow::text IN ('', f.workflow)
ORDER BY f.found_at DESC, f.finding DESC LIMIT @most::integer;

-- name: AllFindings :many
SELECT f.* FROM sagagen_schema.findings f
WHERE (f.found_at, f.finding) < (@before_at::timestamptz, @before::uuid) AND @workflow::text IN ('', f.workflow)
ORDER BY f.found_at DESC, f.finding DESC LIMIT @most::integer;

-- name: CountFindings :many
SELECT f.workflow, count(*)::bigint AS findings FROM sagagen_schema.findings f WHERE f.closed_at IS NULL GROUP BY f.workflow;

-- name: CloseFinding :many
UPDATE sagagen_schema.findings f SET closed_at = @at::timestamptz, actor = @actor::text, reason = @reason::text
WHERE f.finding = @finding::uuid AND f.closed_at IS NULL
RETURNING f.finding;

-- name: RunsToReconcile :many
-- RunsToReconcile returns a page of a workflow's runs, wanted or not, so that one call does bounded work.
SELECT r.uid, r.id,
    coalesce((SELECT e.ended_at >= @since::timestamptz FROM sagagen_schema.ended e WHERE e.uid = r.uid), true)::boolean AS wanted
FROM sagagen_schema.runs r WHERE r.workflow = @workflow::text AND r.uid > @after::uuid
ORDER BY r.uid LIMIT @most::integer;
