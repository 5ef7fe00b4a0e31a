-- name: ClaimRuns :many
-- ClaimRuns leases the runs that have been due longest. The scan starts at since, to pass over dead rows.
-- A history of one row comes with its claim. Going by ctid passes over a run that changed
-- after this statement's snapshot, so the snapshot has the whole history of the others.
WITH offers AS (
    SELECT unnest((SELECT @workflow::text[])) AS workflow, unnest((SELECT @oldest::integer[])) AS oldest,
        unnest((SELECT @version::integer[])) AS version
), picked AS (
    SELECT c.place FROM offers o, LATERAL (
        SELECT v.ctid::tid AS place, v.due FROM sagagen_schema.live v
        WHERE v.workflow = o.workflow AND v.worker IS NULL
            AND v.due BETWEEN (SELECT @since::timestamptz) AND (SELECT @now::timestamptz)
            AND v.needs <= o.version AND (v.replays = 0 OR v.replays >= o.oldest)
        ORDER BY v.due LIMIT (SELECT @most::integer) FOR UPDATE SKIP LOCKED
    ) c
    ORDER BY c.due LIMIT (SELECT @most::integer)
)
UPDATE sagagen_schema.live l SET worker = @worker::bigint, token = @token::bigint
WHERE l.ctid = ANY (ARRAY(SELECT p.place FROM picked p))
RETURNING l.uid, l.workflow, l.id, l.mail, l.seen, l.base, l.version, l.replays, l.needs, l.flags, l.status,
    (SELECT CASE WHEN y.pos = l.base THEN y.data END FROM sagagen_schema.history y WHERE y.uid = l.uid ORDER BY y.pos DESC LIMIT 1)::bytea AS data;

-- name: SkipSync :many
-- SkipSync commits a claim without waiting for the disk. Nothing is done under
-- a lease before a write that does wait, and a lease that is lost fences that write.
SELECT set_config('synchronous_commit', 'off', true)::text AS setting;

-- name: NextDue :many
WITH offers AS (
    SELECT unnest((SELECT @workflow::text[])) AS workflow, unnest((SELECT @oldest::integer[])) AS oldest,
        unnest((SELECT @version::integer[])) AS version
)
SELECT min(c.due)::timestamptz AS due,
    (EXISTS (SELECT 1 FROM sagagen_schema.tickets t WHERE t.state = 'waiting')
        OR (SELECT min(t.due) FROM sagagen_schema.tickets t WHERE t.state = 'delayed') <= (SELECT @until::timestamptz) IS TRUE
        OR EXISTS (SELECT 1 FROM sagagen_schema.tickets t WHERE t.state = 'ended'))::boolean AS tickets
FROM offers o, LATERAL (
    SELECT v.due FROM sagagen_schema.live v
    WHERE v.workflow = o.workflow AND v.worker IS NULL
        AND v.due BETWEEN (SELECT @since::timestamptz) AND (SELECT @until::timestamptz)
        AND v.needs <= o.version AND (v.replays = 0 OR v.replays >= o.oldest)
    ORDER BY v.due LIMIT 1
) c;

-- name: LeaseHolders :many
-- LeaseHolders hops through the index from one worker to the next.
WITH RECURSIVE holders (worker) AS (
    (SELECT v.worker FROM sagagen_schema.live v WHERE v.worker IS NOT NULL ORDER BY v.worker DESC LIMIT 1)
    UNION ALL
    SELECT (SELECT v.worker FROM sagagen_schema.live v WHERE v.worker < h.worker ORDER BY v.worker DESC LIMIT 1)
    FROM holders h WHERE h.worker IS NOT NULL
)
SELECT h.worker::bigint AS worker FROM holders h WHERE h.worker IS NOT NULL;

-- name: Leases :many
SELECT v.uid, v.token FROM sagagen_schema.live v WHERE v.worker = @worker::bigint;

-- name: ReleaseRuns :many
WITH input AS (
    SELECT unnest((SELECT @uid::uuid[])) AS uid, unnest((SELECT @token::bigint[])) AS token
), held AS (
    SELECT l.uid FROM input i, LATERAL (
        SELECT v.uid FROM sagagen_schema.live v WHERE v.uid = i.uid AND v.token = i.token FOR UPDATE SKIP LOCKED
    ) l
)
UPDATE sagagen_schema.live l SET worker = NULL, token = 0, due = @due::timestamptz, flags = l.flags | @flags::smallint
WHERE l.uid = ANY (ARRAY(SELECT h.uid FROM held h))
RETURNING l.workflow;

-- name: AddWorker :many
INSERT INTO sagagen_schema.workers (id, started_at, expires_at, name, offers)
VALUES (@id, now(), now() + @lease::interval, @name, (@offers::text)::jsonb)
RETURNING id;

-- name: RenewWorker :many
UPDATE sagagen_schema.workers SET expires_at = now() + @lease::interval WHERE id = @id RETURNING id;

-- name: Workers :many
SELECT w.id, w.started_at, w.expires_at, w.name, w.offers FROM sagagen_schema.workers w ORDER BY w.started_at;

-- name: RemoveDeadWorkers :many
-- After Postgres starts, every worker gets a lease's time to show that it lives.
DELETE FROM sagagen_schema.workers WHERE expires_at < now() AND (SELECT pg_postmaster_start_time()) + @grace::interval < now()
RETURNING id;

-- name: RemoveWorker :many
DELETE FROM sagagen_schema.workers WHERE id = @id RETURNING id;
