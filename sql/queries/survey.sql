-- Each query here says whether one shard may have work of some kind, by returning
-- its number. The store joins the queries of many shards into one statement.

-- name: ShardsWithWork :many
WITH offers AS (
    SELECT unnest((SELECT @workflow::text[])) AS workflow, unnest((SELECT @oldest::integer[])) AS oldest,
        unnest((SELECT @version::integer[])) AS version
)
SELECT 'sagagen_shard'::integer AS shard
WHERE 'sagagen_shard'::integer <> ALL (@skip::integer[]) AND (
    EXISTS (SELECT 1 FROM sagagen_schema.tickets t WHERE t.state = 'waiting')
    OR (SELECT min(t.due) FROM sagagen_schema.tickets t WHERE t.state = 'delayed') <= (SELECT @until::timestamptz)
    OR EXISTS (SELECT 1 FROM sagagen_schema.tickets t WHERE t.state = 'ended')
    OR EXISTS (SELECT 1 FROM offers o, LATERAL (
        SELECT 1 FROM sagagen_schema.live v
        WHERE v.workflow = o.workflow AND v.worker IS NULL AND v.due <= (SELECT @until::timestamptz)
            AND v.needs <= o.version AND (v.replays = 0 OR v.replays >= o.oldest)
        ORDER BY v.due LIMIT 1
    ) c));

-- name: ShardsWithLeases :many
SELECT 'sagagen_shard'::integer AS shard FROM sagagen_schema.live v WHERE v.worker IS NOT NULL ORDER BY v.worker LIMIT 1;

-- name: ShardsWithLiveRuns :many
SELECT 'sagagen_shard'::integer AS shard FROM sagagen_schema.live v ORDER BY v.uid DESC LIMIT 1;

-- name: ShardsWithStops :many
SELECT 'sagagen_shard'::integer AS shard FROM sagagen_schema.live v
WHERE v.status = 'needs_review' AND (SELECT max(y.pos) FROM sagagen_schema.history y WHERE y.uid = v.uid)
    > coalesce((SELECT max(a.seen) FROM sagagen_schema.alerts a WHERE a.uid = v.uid), -1)
LIMIT 1;

-- name: ShardsWithFindings :many
SELECT 'sagagen_shard'::integer AS shard FROM sagagen_schema.findings f
WHERE f.closed_at IS NULL AND NOT EXISTS (SELECT 1 FROM sagagen_schema.alerts a WHERE a.uid = f.uid AND a.alert = f.finding OFFSET 0)
LIMIT 1;

-- name: ShardsWithAlerts :many
SELECT 'sagagen_shard'::integer AS shard FROM sagagen_schema.alerts a WHERE a.due <= now() LIMIT 1;
