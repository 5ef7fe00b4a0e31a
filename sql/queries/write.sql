-- The statements of a group commit. Each takes its rows as arrays.
--
-- They are shaped so that the plan cannot depend on the size of a table, since a
-- plan made on an empty one may be kept: rows are found through LATERAL or
-- = ANY, changed through ON CONFLICT, and never joined. Arrays sit in
-- sub-selects, which hides their length, so that Postgres keeps one plan.
--
-- A row that another transaction holds is skipped, and its writer asks why.
--
-- Whatever can begin a transaction's use of a shard names of_n_shards. The view
-- is never read, so it costs only its lock.
--
-- Citus runs each of these in parts. To keep them to the shard's node, every insert
-- is in a WITH, and joins the view named here. Such an insert must not call now() itself.

-- name: Prepare :many
-- Prepare begins every pipeline. Its settings last for the transaction only.
WITH fence AS (SELECT 1 FROM sagagen_schema.of_n_shards)
SELECT clock_timestamp()::timestamptz AS now
WHERE set_config('enable_seqscan', 'off', true) || set_config('enable_bitmapscan', 'off', true)
    || set_config('jit', 'off', true) || set_config('lock_timeout', @lock_timeout::text, true) <> '';

-- name: StartRuns :many
WITH fence AS (SELECT 1 FROM sagagen_schema.of_n_shards), input AS (
    SELECT unnest((SELECT @uid::uuid[])) AS uid, unnest((SELECT @workflow::text[])) AS workflow, unnest((SELECT @id::text[])) AS id,
        unnest((SELECT @labels::text[])) AS labels, unnest((SELECT @data::bytea[])) AS data,
        unnest((SELECT @worker::bigint[])) AS worker, unnest((SELECT @token::bigint[])) AS token,
        unnest((SELECT @due::timestamptz[])) AS due, unnest((SELECT @status::text[])) AS status,
        unnest((SELECT @version::integer[])) AS version, unnest((SELECT @replays::integer[])) AS replays,
        unnest((SELECT @needs::integer[])) AS needs, unnest((SELECT @flags::smallint[])) AS flags, now() AS at
), created AS (
    INSERT INTO sagagen_schema.runs (uid, created_at, id, workflow, labels)
    SELECT i.uid, i.at, i.id, i.workflow, nullif(i.labels, '')::jsonb FROM input i, sagagen_schema.here
    ON CONFLICT (id, workflow) DO NOTHING
    RETURNING uid
), fresh AS (
    -- IS TRUE keeps this a hashed lookup and no join.
    SELECT i.*, i.status IN ('completed', 'compensated') AS over
    FROM input i WHERE (i.uid IN (SELECT c.uid FROM created c)) IS TRUE
), live AS (
    INSERT INTO sagagen_schema.live (uid, worker, token, due, mail, seen, base, version, replays, needs, flags, status, workflow, id)
    SELECT f.uid, nullif(f.worker, 0), f.token, f.due, 0, 0, 0, f.version, f.replays, f.needs, f.flags, f.status, f.workflow, f.id
    FROM fresh f, sagagen_schema.here WHERE NOT f.over
), ended AS (
    INSERT INTO sagagen_schema.ended (uid, ended_at, base, last, version, status, workflow)
    SELECT f.uid, f.at, 0, 0, f.version, f.status, f.workflow FROM fresh f, sagagen_schema.here WHERE f.over
), added AS (
    INSERT INTO sagagen_schema.history (uid, pos, data) SELECT f.uid, 0, f.data FROM fresh f, sagagen_schema.here
)
SELECT c.uid FROM created c;

-- name: AppendRuns :many
-- The row lock fences the lease, and the history's key fences the position.
WITH input AS (
    SELECT unnest((SELECT @uid::uuid[])) AS uid, unnest((SELECT @token::bigint[])) AS token,
        unnest((SELECT @pos::integer[])) AS pos, unnest((SELECT @data::bytea[])) AS data
), held AS (
    SELECT i.uid, i.pos, i.data, l.mail FROM input i, LATERAL (
        SELECT v.mail FROM sagagen_schema.live v WHERE v.uid = i.uid AND v.token = i.token FOR UPDATE SKIP LOCKED
    ) l
), added AS (
    INSERT INTO sagagen_schema.history (uid, pos, data)
    SELECT h.uid, h.pos, h.data FROM held h, sagagen_schema.here WHERE length(h.data) > 0
)
SELECT h.uid::uuid AS uid, h.mail::integer AS mail FROM held h;

-- name: UpdateRuns :many
-- UpdateRuns appends and changes the run's row. A run that is parked while it has
-- unseen mail is due at once: sender and parker lock the same row, so one sees the other.
WITH input AS (
    SELECT unnest((SELECT @uid::uuid[])) AS uid, unnest((SELECT @token::bigint[])) AS token,
        unnest((SELECT @pos::integer[])) AS pos, unnest((SELECT @data::bytea[])) AS data,
        unnest((SELECT @seize::boolean[])) AS seize, unnest((SELECT @worker::bigint[])) AS worker,
        unnest((SELECT @due::timestamptz[])) AS due, unnest((SELECT @seen::integer[])) AS seen,
        unnest((SELECT @answered::integer[])) AS answered,
        unnest((SELECT @status::text[])) AS status, unnest((SELECT @base::integer[])) AS base,
        unnest((SELECT @version::integer[])) AS version, unnest((SELECT @replays::integer[])) AS replays,
        unnest((SELECT @needs::integer[])) AS needs, unnest((SELECT @flags::smallint[])) AS flags
), held AS (
    SELECT i.*, l.mail FROM input i, LATERAL (
        SELECT v.mail FROM sagagen_schema.live v WHERE v.uid = i.uid AND (v.token = i.token OR i.seize AND i.pos > v.base) FOR UPDATE SKIP LOCKED
    ) l
), added AS (
    INSERT INTO sagagen_schema.history (uid, pos, data)
    SELECT h.uid, h.pos, h.data FROM held h, sagagen_schema.here WHERE length(h.data) > 0
), changed AS (
    INSERT INTO sagagen_schema.live AS v (uid, worker, token, due, mail, seen, answered, base, version, replays, needs, flags, status, workflow, id)
    SELECT h.uid, nullif(h.worker, 0), CASE WHEN h.worker = 0 THEN 0 ELSE h.token END,
        CASE WHEN h.worker = 0 AND h.mail > h.seen THEN least(h.due, @now::timestamptz) ELSE h.due END,
        0, h.seen, h.answered, h.base, h.version, h.replays, h.needs, h.flags, h.status, '', ''
    FROM held h, sagagen_schema.here
    ON CONFLICT (uid) DO UPDATE SET worker = excluded.worker, token = excluded.token, due = excluded.due, seen = excluded.seen,
        answered = greatest(v.answered, excluded.answered), base = excluded.base, version = excluded.version, replays = excluded.replays,
        needs = excluded.needs, flags = excluded.flags, status = excluded.status
)
SELECT h.uid::uuid AS uid, h.mail::integer AS mail FROM held h;

-- name: EndRuns :many
WITH input AS (
    SELECT unnest((SELECT @uid::uuid[])) AS uid, unnest((SELECT @token::bigint[])) AS token,
        unnest((SELECT @pos::integer[])) AS pos, unnest((SELECT @data::bytea[])) AS data,
        unnest((SELECT @status::text[])) AS status, unnest((SELECT @base::integer[])) AS base,
        unnest((SELECT @version::integer[])) AS version
), held AS (
    SELECT i.*, l.workflow, now() AS at FROM input i, LATERAL (
        SELECT v.workflow FROM sagagen_schema.live v WHERE v.uid = i.uid AND v.token = i.token FOR UPDATE SKIP LOCKED
    ) l
), added AS (
    INSERT INTO sagagen_schema.history (uid, pos, data) SELECT h.uid, h.pos, h.data FROM held h, sagagen_schema.here
), gone AS (
    DELETE FROM sagagen_schema.live v WHERE v.uid = ANY (ARRAY(SELECT h.uid FROM held h))
), ended AS (
    INSERT INTO sagagen_schema.ended (uid, ended_at, base, last, version, status, workflow)
    SELECT h.uid, h.at, h.base, h.pos, h.version, h.status, h.workflow FROM held h, sagagen_schema.here
)
SELECT h.uid::uuid AS uid FROM held h;

-- name: CheckWrites :many
-- CheckWrites says what became of writes that were skipped, or whose reply was lost.
-- A position before the current history is taken, even if its row has been trimmed.
WITH input AS (
    SELECT unnest((SELECT @n::integer[])) AS n, unnest((SELECT @uid::uuid[])) AS uid,
        unnest((SELECT @pos::integer[])) AS pos, unnest((SELECT @digest::bytea[])) AS digest
)
SELECT i.n::integer AS n, (l.token IS NOT NULL)::boolean AS live, coalesce(l.token, 0)::bigint AS token,
    coalesce(l.mail, 0)::integer AS mail, coalesce(h.digest IS NOT NULL OR i.pos < l.base, false)::boolean AS taken,
    coalesce(h.digest = i.digest, false)::boolean AS landed
FROM input i
LEFT JOIN LATERAL (SELECT v.token, v.mail, v.base FROM sagagen_schema.live v WHERE v.uid = i.uid LIMIT 1) l ON true
LEFT JOIN LATERAL (SELECT sha256(y.data) AS digest FROM sagagen_schema.history y WHERE y.uid = i.uid AND y.pos = i.pos LIMIT 1) h ON true;

-- name: SendMail :many
WITH input AS (
    SELECT unnest((SELECT @n::integer[])) AS n, unnest((SELECT @workflow::text[])) AS workflow, unnest((SELECT @id::text[])) AS id,
        unnest((SELECT @uid::uuid[])) AS uid, unnest((SELECT @key::text[])) AS key,
        unnest((SELECT @data::bytea[])) AS data, unnest((SELECT @veto::smallint[])) AS veto
), held AS (
    SELECT i.n, i.key, i.data, l.uid, l.workflow, l.worker, now() AS at,
        l.mail + row_number() OVER (PARTITION BY l.uid ORDER BY i.n) AS seq
    FROM input i, LATERAL (
        SELECT v.uid, v.workflow, v.mail, v.worker FROM sagagen_schema.live v
        WHERE v.uid = coalesce(i.uid, (SELECT r.uid FROM sagagen_schema.runs r WHERE r.id = i.id AND r.workflow || '' = i.workflow))
            AND v.flags & i.veto = 0
        FOR UPDATE SKIP LOCKED
    ) l
), added AS (
    INSERT INTO sagagen_schema.inbox (uid, sent_at, seq, key, data)
    SELECT h.uid, h.at, h.seq, h.key, h.data FROM held h, sagagen_schema.here
    ON CONFLICT (uid, key) DO NOTHING
), woken AS (
    INSERT INTO sagagen_schema.live AS v (uid, token, due, mail, seen, base, version, replays, needs, flags, status, workflow, id)
    SELECT h.uid, 0, min(h.at), max(h.seq), 0, 0, 0, 0, 0, 0, '', '', '' FROM held h, sagagen_schema.here GROUP BY h.uid
    ON CONFLICT (uid) DO UPDATE SET mail = excluded.mail, due = least(v.due, excluded.due)
)
SELECT h.n::integer AS n, h.uid::uuid AS uid, h.workflow::text AS workflow, (h.worker IS NOT NULL)::boolean AS leased FROM held h;

-- name: SendMailWaiting :many
-- SendMailWaiting is for a user's transaction, which waits for the row so that Postgres sees a deadlock.
WITH fence AS (SELECT 1 FROM sagagen_schema.of_n_shards), woken AS (
    UPDATE sagagen_schema.live v SET mail = v.mail + 1, due = least(v.due, now())
    WHERE v.uid = (SELECT r.uid FROM sagagen_schema.runs r WHERE r.id = @id::text AND r.workflow || '' = @workflow::text)
        AND v.flags & @veto::smallint = 0
    RETURNING v.uid, v.mail
), sent AS (
    SELECT w.uid, w.mail, now() AS at FROM woken w
), added AS (
    INSERT INTO sagagen_schema.inbox (uid, sent_at, seq, key, data)
    SELECT s.uid, s.at, s.mail, @key::text, @data::bytea FROM sent s, sagagen_schema.here
    ON CONFLICT (uid, key) DO NOTHING
)
SELECT s.uid::uuid AS uid FROM sent s;

-- name: CheckMail :many
-- CheckMail says why mail was not taken. It has no row for a run that does not exist.
SELECT r.uid,
    EXISTS (SELECT 1 FROM sagagen_schema.inbox b WHERE b.uid = r.uid AND b.key = @key::text OFFSET 0)::boolean AS delivered,
    coalesce((SELECT v.flags FROM sagagen_schema.live v WHERE v.uid = r.uid), -1)::smallint AS flags
FROM sagagen_schema.runs r WHERE r.id = @id::text AND r.workflow || '' = @workflow::text;

-- name: EarlierMail :many
-- EarlierMail finds mail that reached the run with an id, or one that has given that id up.
WITH holders AS (
    SELECT r.uid FROM sagagen_schema.runs r WHERE r.id = @id::text AND r.workflow || '' = @workflow::text
    UNION ALL
    SELECT r.uid FROM sagagen_schema.runs r
    WHERE r.id > @retired::text AND r.id < @retired::text || 'g' AND r.workflow || '' = @workflow::text
        AND starts_with(r.id, @retired::text || replace(r.uid::text, '-', ''))
)
SELECT h.uid FROM holders h
WHERE EXISTS (SELECT 1 FROM sagagen_schema.inbox b WHERE b.uid = h.uid AND b.key = @key::text AND b.sent_at >= @since::timestamptz OFFSET 0);

-- name: LimitIdle :many
-- LimitIdle has Postgres end a step's transaction, and free its locks, if its worker freezes.
SELECT set_config('idle_in_transaction_session_timeout', @timeout::text, true)::text AS timeout;

-- name: Notify :many
SELECT pg_notify(@channel::text, p.payload)::text AS sent FROM unnest(@payloads::text[]) AS p(payload);
