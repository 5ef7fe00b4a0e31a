-- name: SetShards :exec
UPDATE sagagen_schema.meta SET shards = @shards, target = @target, mover = @mover;

-- name: LiveWorkers :many
SELECT w.name FROM sagagen_schema.workers w WHERE w.expires_at > now() ORDER BY w.name;

-- name: ForgetPlaces :exec
-- ForgetPlaces deletes what refers to shards by number, and the workers, which are all dead.
WITH workers AS (DELETE FROM sagagen_schema.workers), passes AS (DELETE FROM sagagen_schema.passes)
UPDATE sagagen_schema.queues SET running = '{}';

-- name: UnblockAllTickets :exec
-- The ticket that was to free a key may have outlived its run, and is then not moved. The next round blocks them again.
UPDATE sagagen_schema.tickets SET state = 'waiting' WHERE state = 'blocked';

-- name: CountRuns :one
SELECT count(*) FROM sagagen_schema.runs;

-- name: PageOfRuns :many
SELECT r.uid, r.workflow, r.id FROM sagagen_schema.runs r
WHERE (r.workflow, r.uid) > (@after_workflow::text, @after::uuid) ORDER BY r.workflow, r.uid LIMIT @most::integer;
