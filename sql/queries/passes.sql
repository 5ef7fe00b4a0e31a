-- name: ClaimPass :many
INSERT INTO sagagen_schema.passes AS p (name, token, held_until, shard, after)
VALUES (@name::text, @token::bigint, now() + @lease::interval, 0, '00000000-0000-0000-0000-000000000000')
ON CONFLICT (name) DO UPDATE SET token = excluded.token, held_until = excluded.held_until, ended_at = NULL
WHERE p.token = excluded.token OR p.held_until <= now() AND (p.ended_at IS NULL OR p.ended_at + @rest::interval <= now())
RETURNING p.shard, p.after;

-- name: SavePass :many
UPDATE sagagen_schema.passes p
SET held_until = now() + @lease::interval, ended_at = sqlc.narg(ended_at)::timestamptz, shard = @shard::integer, after = @after::uuid
WHERE p.name = @name::text AND p.token = @token::bigint
RETURNING p.name;
