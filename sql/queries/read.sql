-- name: FindRuns :many
-- Appending to the workflow keeps a lookup by id off the index of all of a workflow's runs.
WITH input AS (
    SELECT unnest((SELECT @workflow::text[])) AS workflow, unnest((SELECT @id::text[])) AS id
)
SELECT r.uid, r.workflow, r.id, r.created_at, r.labels, e.ended_at, l.due,
    coalesce(l.status, e.status, '')::text AS status, coalesce(l.version, e.version, 0)::integer AS version,
    coalesce(l.base, e.base, 0)::integer AS base, coalesce(e.last, 0)::integer AS last,
    coalesce(l.replays, 0)::integer AS replays, coalesce(l.needs, 0)::integer AS needs, coalesce(l.flags, 0)::smallint AS flags,
    coalesce(l.mail, 0)::integer AS mail, coalesce(l.answered, 0)::integer AS answered, coalesce(l.worker, 0)::bigint AS worker,
    (SELECT y.data FROM sagagen_schema.history y WHERE @outcome::boolean AND y.uid = r.uid AND y.pos = e.last)::bytea AS data
FROM input i
CROSS JOIN LATERAL (SELECT u.* FROM sagagen_schema.runs u WHERE u.id = i.id AND u.workflow || '' = i.workflow LIMIT 1) r
LEFT JOIN LATERAL (SELECT d.* FROM sagagen_schema.ended d WHERE d.uid = r.uid LIMIT 1) e ON true
LEFT JOIN LATERAL (SELECT v.* FROM sagagen_schema.live v WHERE e.uid IS NULL AND v.uid = r.uid LIMIT 1) l ON true;

-- name: ReadHistories :many
WITH input AS (
    SELECT unnest((SELECT @n::integer[])) AS n, unnest((SELECT @uid::uuid[])) AS uid, unnest((SELECT @first::integer[])) AS first
)
SELECT i.n::integer AS n, h.pos, h.data FROM input i, LATERAL (
    SELECT y.pos, y.data FROM sagagen_schema.history y WHERE y.uid = i.uid AND y.pos BETWEEN i.first AND @last::integer ORDER BY y.pos
) h;

-- name: ReadInboxes :many
WITH input AS (
    SELECT unnest((SELECT @n::integer[])) AS n, unnest((SELECT @uid::uuid[])) AS uid, unnest((SELECT @after::integer[])) AS after
)
SELECT i.n::integer AS n, m.seq, m.sent_at, m.data FROM input i, LATERAL (
    SELECT b.seq, b.sent_at, b.data FROM sagagen_schema.inbox b WHERE b.uid = i.uid AND b.seq > i.after ORDER BY b.seq
) m;

-- name: ReadMeta :one
SELECT m.version, m.shards, m.target, m.mover FROM sagagen_schema.meta m;
