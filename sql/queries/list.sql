-- Listing runs. No index is kept for it, so each query reads a bounded number
-- of rows. A uid begins with its time, so newest first is by uid, descending.

-- name: ScanLive :many
-- ScanLive reads a span of rows, and returns those that match and the span's last.
SELECT w.uid, w.workflow, (w.n = @span::integer)::boolean AS last FROM (
    SELECT v.uid, v.workflow, v.status, v.id, row_number() OVER (ORDER BY v.uid DESC ROWS UNBOUNDED PRECEDING) AS n
    FROM sagagen_schema.live v WHERE v.uid >= @low::uuid AND v.uid < @high::uuid
    ORDER BY v.uid DESC LIMIT @span::integer
) w
WHERE w.n = @span::integer
    OR w.status = ANY (@statuses::text[]) AND @workflow::text IN ('', w.workflow) AND starts_with(w.id, @prefix::text)
LIMIT @most::integer;

-- name: ScanEnded :many
SELECT w.uid, w.workflow, (w.n = @span::integer)::boolean AS last FROM (
    SELECT d.uid, d.workflow, d.status, row_number() OVER (ORDER BY d.uid DESC ROWS UNBOUNDED PRECEDING) AS n
    FROM sagagen_schema.ended d WHERE d.uid >= @low::uuid AND d.uid < @high::uuid
    ORDER BY d.uid DESC LIMIT @span::integer
) w
WHERE w.n = @span::integer OR w.status = ANY (@statuses::text[])
LIMIT @most::integer;

-- name: ScanEndedBadly :many
SELECT d.uid, d.workflow FROM sagagen_schema.ended d
WHERE d.status <> 'completed' AND d.status = @status::text AND d.uid >= @low::uuid AND d.uid < @high::uuid
ORDER BY d.status DESC, d.uid DESC LIMIT @most::integer;

-- name: ScanInReview :many
SELECT c.uid, c.workflow FROM unnest(@workflows::text[]) AS f(workflow), LATERAL (
    SELECT v.uid, v.workflow FROM sagagen_schema.live v
    WHERE v.status = 'needs_review' AND v.workflow = f.workflow AND v.uid >= @low::uuid AND v.uid < @high::uuid
    ORDER BY v.uid DESC LIMIT @most::integer
) c
ORDER BY c.uid DESC LIMIT @most::integer;

-- name: ScanWorkflow :many
SELECT w.uid, w.workflow, (w.n = @span::integer)::boolean AS last FROM (
    SELECT r.uid, r.workflow, r.id, r.labels, row_number() OVER (ORDER BY r.uid DESC ROWS UNBOUNDED PRECEDING) AS n
    FROM sagagen_schema.runs r WHERE r.workflow = @workflow::text AND r.uid >= @low::uuid AND r.uid < @high::uuid
    ORDER BY r.uid DESC LIMIT @span::integer
) w
WHERE w.n = @span::integer
    OR starts_with(w.id, @prefix::text) AND coalesce(w.labels, '{}') @> (SELECT (@labels::text)::jsonb)
LIMIT @most::integer;

-- name: RunsByPrefix :many
SELECT r.uid, r.workflow FROM sagagen_schema.runs r
WHERE r.id >= @prefix::text AND r.id < @beyond::text ORDER BY r.id LIMIT @most::integer;

-- name: AllowBitmaps :many
-- AllowBitmaps lets the rest of the transaction use the index of labels, which has no other kind of scan.
SELECT set_config('enable_bitmapscan', 'on', true)::text AS setting;

-- name: RunsByLabels :many
SELECT r.uid, r.workflow FROM sagagen_schema.runs r WHERE r.labels @> (@labels::text)::jsonb LIMIT @most::integer;

-- name: MatchRuns :many
-- MatchRuns applies the whole filter to the given runs. Appending to the id keeps the lookup off its index.
WITH input AS (
    SELECT unnest((SELECT @uids::uuid[])) AS uid, unnest((SELECT @workflows::text[])) AS workflow
)
SELECT r.workflow, r.id FROM input i, LATERAL (
    SELECT u.uid, u.workflow, u.id FROM sagagen_schema.runs u
    WHERE u.workflow = i.workflow AND u.uid = i.uid AND starts_with(u.id || '', @prefix::text)
        AND coalesce(u.labels, '{}') @> (SELECT (@labels::text)::jsonb)
    LIMIT 1
) r
WHERE coalesce((SELECT d.status FROM sagagen_schema.ended d WHERE d.uid = r.uid),
    (SELECT v.status FROM sagagen_schema.live v WHERE v.uid = r.uid)) = ANY (@statuses::text[])
ORDER BY r.uid DESC LIMIT @most::integer;

-- name: StoredWorkflows :many
-- StoredWorkflows hops through the index from one workflow to the next.
WITH RECURSIVE names (workflow) AS (
    (SELECT r.workflow FROM sagagen_schema.runs r ORDER BY r.workflow LIMIT 1)
    UNION ALL
    SELECT (SELECT r.workflow FROM sagagen_schema.runs r WHERE r.workflow > n.workflow ORDER BY r.workflow LIMIT 1)
    FROM names n WHERE n.workflow IS NOT NULL
)
SELECT n.workflow::text AS workflow FROM names n WHERE n.workflow IS NOT NULL;
