-- name: AddTickets :many
-- AddTickets follows StartRuns, for the runs that it created.
WITH input AS (
    SELECT unnest(@uid::uuid[]) AS uid, unnest(@due::timestamptz[]) AS due, unnest(@priority::integer[]) AS priority,
        unnest(@queue::text[]) AS queue, unnest(@key::text[]) AS key
)
INSERT INTO sagagen_schema.tickets (uid, due, priority, state, queue, key)
SELECT i.uid, i.due, i.priority, CASE WHEN i.due > @now::timestamptz THEN 'delayed' ELSE 'waiting' END, i.queue, i.key
FROM input i, LATERAL (SELECT 1 FROM sagagen_schema.live v WHERE v.uid = i.uid LIMIT 1) l
ON CONFLICT (uid) DO NOTHING
RETURNING uid;

-- name: EndTickets :many
-- EndTickets follows EndRuns, for the runs that it ended.
UPDATE sagagen_schema.tickets t SET state = 'ended'
WHERE t.uid = ANY (@uid::uuid[]) AND EXISTS (SELECT 1 FROM sagagen_schema.ended e WHERE e.uid = t.uid OFFSET 0)
RETURNING t.uid;

-- name: LockQueues :many
SELECT pg_advisory_xact_lock(hashtext('sagagen queues'), hashtext(@schema::text))::text AS locked;

-- name: Queues :many
SELECT q.name, q.concurrency, q.rate, q.per_micros, q.recent, q.running FROM sagagen_schema.queues q ORDER BY q.name;

-- name: DeclareQueue :many
-- Runs are counted only up to the limit, so another limit voids the counts.
INSERT INTO sagagen_schema.queues AS q (name, concurrency, rate, per_micros) VALUES (@name, @concurrency, @rate, @per_micros)
ON CONFLICT (name) DO UPDATE SET concurrency = excluded.concurrency, rate = excluded.rate, per_micros = excluded.per_micros,
    running = CASE WHEN q.concurrency = excluded.concurrency THEN q.running ELSE '{}' END
RETURNING name;

-- name: SetRecent :many
UPDATE sagagen_schema.queues SET recent = @recent WHERE name = @name RETURNING name;

-- name: SetRunning :many
UPDATE sagagen_schema.queues SET running = @running WHERE name = @name RETURNING name;

-- name: DeleteEndedTickets :many
DELETE FROM sagagen_schema.tickets t WHERE t.state = 'ended' AND (@keyed::boolean OR t.key = '') RETURNING t.key;

-- name: RipenTickets :many
-- Delayed tickets are kept out of the line, where every round would pass over them.
UPDATE sagagen_schema.tickets u SET state = 'waiting'
WHERE u.uid = ANY (ARRAY(
    SELECT t.uid FROM sagagen_schema.tickets t WHERE t.state = 'delayed' AND t.due <= @now::timestamptz
    ORDER BY t.due, t.priority DESC LIMIT @most::integer
)) AND u.state || '' = 'delayed'
RETURNING u.uid;

-- name: UnblockTickets :many
-- UnblockTickets puts the first ticket of each key back in line.
UPDATE sagagen_schema.tickets u SET state = 'waiting'
WHERE u.state || '' = 'blocked' AND u.uid = ANY (ARRAY(
    SELECT b.uid FROM unnest(@keys::text[]) AS k(key), LATERAL (
        SELECT t.uid FROM sagagen_schema.tickets t WHERE t.key = k.key AND t.key <> '' AND t.state = 'blocked'
        ORDER BY t.key, t.state, t.priority DESC, t.due, t.uid LIMIT 1
    ) b
))
RETURNING u.uid;

-- name: CountTickets :many
WITH input AS (SELECT unnest(@queue::text[]) AS queue, unnest(@most::integer[]) AS most)
SELECT i.queue::text AS queue, (
    SELECT count(*) FROM (SELECT 1 FROM sagagen_schema.tickets t WHERE t.state = @state::text AND t.queue = i.queue LIMIT i.most) c
)::integer AS tickets FROM input i;

-- name: DueTickets :many
WITH input AS (SELECT unnest(@queue::text[]) AS queue, unnest(@most::integer[]) AS most)
SELECT d.uid, d.due, d.priority, d.queue, d.key FROM input i, LATERAL (
    SELECT t.* FROM sagagen_schema.tickets t WHERE t.state = 'waiting' AND t.queue = i.queue AND t.due <= @now::timestamptz
        AND (@keyed::boolean OR t.key = '')
    ORDER BY t.priority DESC, t.due, t.uid LIMIT i.most
) d;

-- name: HeldKeys :many
-- A ticket that ends during a round keeps its key until the next, which first puts those that it blocked in line.
SELECT h.key FROM unnest(@keys::text[]) AS k(key), unnest('{admitted,ended}'::text[]) AS s(state), LATERAL (
    SELECT t.key FROM sagagen_schema.tickets t WHERE t.key = k.key AND t.key <> '' AND t.state = s.state
    ORDER BY t.key, t.state, t.priority DESC LIMIT 1
) h;

-- name: MoveTickets :many
UPDATE sagagen_schema.tickets t SET state = @state::text WHERE t.uid = ANY (@uid::uuid[]) AND t.state || '' = 'waiting' RETURNING t.uid;
