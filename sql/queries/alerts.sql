-- name: UnalertedStops :many
-- UnalertedStops returns the stopped runs whose history has grown since it was last searched for stops.
SELECT v.uid, v.workflow, v.id FROM sagagen_schema.live v
WHERE v.status = 'needs_review' AND (v.workflow, v.uid) > (@after_workflow::text, @after::uuid)
    AND (SELECT max(y.pos) FROM sagagen_schema.history y WHERE y.uid = v.uid)
        > coalesce((SELECT max(a.seen) FROM sagagen_schema.alerts a WHERE a.uid = v.uid), -1)
ORDER BY v.workflow, v.uid LIMIT @most::integer;

-- name: UnalertedFindings :many
SELECT f.* FROM sagagen_schema.findings f
WHERE f.closed_at IS NULL AND NOT EXISTS (SELECT 1 FROM sagagen_schema.alerts a WHERE a.uid = f.uid AND a.alert = f.finding OFFSET 0)
ORDER BY f.found_at LIMIT @most::integer;

-- name: RaiseAlert :many
-- The lock on the run keeps retention from deleting it meanwhile. Citus needs it in a WITH.
WITH held AS (
    SELECT u.uid, u.workflow, u.id FROM sagagen_schema.runs u
    WHERE u.id = @id::text AND u.workflow || '' = @workflow::text AND u.uid = @uid::uuid FOR SHARE
)
INSERT INTO sagagen_schema.alerts AS a (uid, alert, raised_at, due, token, attempts, seen, kind, reason, step, workflow, id)
SELECT r.uid, @alert::uuid, @at::timestamptz, now(), 0, 0, @seen::integer, @kind::text, @reason::text, @step::text, r.workflow, r.id
FROM held r
ON CONFLICT (uid, alert) DO UPDATE SET seen = greatest(a.seen, excluded.seen)
RETURNING a.alert;

-- name: ClaimAlert :many
WITH picked AS (
    SELECT b.uid, b.alert FROM sagagen_schema.alerts b WHERE b.due <= now() ORDER BY b.due LIMIT 1 FOR UPDATE SKIP LOCKED
)
UPDATE sagagen_schema.alerts a SET due = now() + @lease::interval, token = @token::bigint, attempts = a.attempts + 1
WHERE a.uid = (SELECT p.uid FROM picked p) AND a.alert = (SELECT p.alert FROM picked p)
RETURNING a.*;

-- name: DeferAlert :many
-- A null pause marks the alert delivered.
UPDATE sagagen_schema.alerts a SET due = now() + sqlc.narg(pause)::interval
WHERE a.uid = @uid::uuid AND a.alert = @alert::uuid AND a.token = @token::bigint
RETURNING a.alert;
