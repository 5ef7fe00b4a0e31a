CREATE SCHEMA IF NOT EXISTS sagagen_schema;

-- One row: the version of this schema. Only the first shard's has the rest right.
CREATE TABLE sagagen_schema.meta (
    one     boolean PRIMARY KEY DEFAULT true CHECK (one),
    version integer NOT NULL,
    shards  integer NOT NULL,           -- How many schemas exist.
    target  integer NOT NULL DEFAULT 0, -- While runs are being moved: the number of shards to come,
    mover   bigint NOT NULL DEFAULT 0   -- and the token of the command that moves them.
);

-- This view is named for the number of shards. Statements mention it, so they hold
-- a lock on it, and fail if their process places runs by another number.
CREATE VIEW sagagen_schema.of_n_shards AS SELECT true AS fence;

-- One row, which costs nothing to join. On Citus the view reads meta, so an insert that joins
-- it runs on this shard's node. Otherwise Citus would copy the insert's rows to every node.
CREATE VIEW sagagen_schema.here AS SELECT true AS one;

-- Every run. The key makes ids unique. A run also has a row in
-- either live or ended. A uid begins with the time of its making.
CREATE TABLE sagagen_schema.runs (
    uid        uuid NOT NULL,
    created_at timestamptz NOT NULL,
    id         text COLLATE "C" NOT NULL,
    workflow   text COLLATE "C" NOT NULL,
    labels     jsonb,
    PRIMARY KEY (id, workflow)
);
CREATE INDEX runs_by_workflow ON sagagen_schema.runs (workflow, uid);
CREATE INDEX runs_by_label ON sagagen_schema.runs USING gin (labels jsonb_path_ops) WHERE labels IS NOT NULL;

-- Runs that have not ended. Whoever writes a run locks its row here.
CREATE TABLE sagagen_schema.live (
    uid      uuid PRIMARY KEY,
    worker   bigint,           -- Who holds the lease, or null.
    token    bigint NOT NULL,  -- Fences writes. Random for each claim, and zero with no lease.
    due      timestamptz,      -- When it may be claimed. Null: when mail comes.
    mail     integer NOT NULL, -- The seq of the latest mail.
    seen     integer NOT NULL, -- Mail up to here is in the history.
    answered integer NOT NULL DEFAULT 0, -- One more than the position of the latest reply to a signal.
    base     integer NOT NULL, -- Where the current history starts.
    version  integer NOT NULL, -- The workflow's version when the run began.
    replays  integer NOT NULL, -- A worker must be able to replay this version, unless it is zero,
    needs    integer NOT NULL, -- and its code must have at least this one.
    flags    smallint NOT NULL,
    status   text NOT NULL,
    workflow text COLLATE "C" NOT NULL,
    id       text COLLATE "C" NOT NULL
) WITH (
    autovacuum_vacuum_scale_factor = 0.02,
    autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false -- Truncating locks the table against writers.
);
CREATE INDEX live_due ON sagagen_schema.live (workflow, due) WHERE worker IS NULL AND due IS NOT NULL;
CREATE INDEX live_leased ON sagagen_schema.live (worker, uid) WHERE worker IS NOT NULL;
CREATE INDEX live_in_review ON sagagen_schema.live (workflow, uid) WHERE status = 'needs_review';

-- Runs that have ended. The row of the history at last holds the outcome.
CREATE TABLE sagagen_schema.ended (
    uid      uuid PRIMARY KEY,
    ended_at timestamptz NOT NULL,
    base     integer NOT NULL,
    last     integer NOT NULL,
    version  integer NOT NULL,
    status   text NOT NULL,
    workflow text COLLATE "C" NOT NULL
);
CREATE INDEX ended_badly ON sagagen_schema.ended (status, uid) WHERE status <> 'completed';

-- One row for each commit of a run, holding its events. Rows are only added.
CREATE TABLE sagagen_schema.history (
    uid  uuid NOT NULL,
    pos  integer NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (uid, pos)
);

-- The default compression spends more time on a large row than the rest of its run takes.
DO $sagagen$ BEGIN
    ALTER TABLE sagagen_schema.history ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $sagagen$;

-- Signals, cancels and children's reports. Rows stay, so that a key drops a repeat.
CREATE TABLE sagagen_schema.inbox (
    uid     uuid NOT NULL,
    sent_at timestamptz NOT NULL,
    seq     integer NOT NULL,
    key     text COLLATE "C" NOT NULL,
    data    bytea NOT NULL,
    PRIMARY KEY (uid, seq),
    UNIQUE (uid, key)
);

-- Live workers. A lease holds while its worker has a row. Only the first shard's table is used.
CREATE TABLE sagagen_schema.workers (
    id         bigint PRIMARY KEY,
    started_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    name       text NOT NULL,
    offers     jsonb NOT NULL
) WITH (fillfactor = 50);

-- What workers' code has, for programs that lack it. Only the first shard's table is used.
CREATE TABLE sagagen_schema.workflows (
    name    text COLLATE "C" PRIMARY KEY,
    version integer NOT NULL,
    event   text NOT NULL, -- That it subscribes to, or empty.
    entry   text NOT NULL  -- JSON.
);

-- The limits of queues. Only the first shard's table is used.
CREATE TABLE sagagen_schema.queues (
    name        text COLLATE "C" PRIMARY KEY,
    concurrency integer NOT NULL,
    rate        integer NOT NULL,
    per_micros  bigint NOT NULL,
    recent      text NOT NULL DEFAULT '[]', -- JSON: the admissions that count against the rate.
    running     text NOT NULL DEFAULT '{}'  -- JSON: at most how many admitted runs each of several shards has.
) WITH (fillfactor = 50);

-- A queued run's place, from its start until just after its end.
CREATE TABLE sagagen_schema.tickets (
    uid      uuid PRIMARY KEY,
    due      timestamptz NOT NULL,
    priority integer NOT NULL,
    state    text COLLATE "C" NOT NULL, -- delayed, waiting, blocked (by its key), admitted or ended.
    queue    text COLLATE "C" NOT NULL,
    key      text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX tickets_in_order ON sagagen_schema.tickets (state, queue, priority DESC, due, uid);
CREATE INDEX tickets_delayed ON sagagen_schema.tickets (due, priority DESC) WHERE state = 'delayed';
CREATE INDEX tickets_by_key ON sagagen_schema.tickets (key, state, priority DESC, due, uid) WHERE key <> '';

-- Disagreements between a history and the outside world. A closed one keeps its
-- row, so that it is not found again, and that row is the record of who closed it.
CREATE TABLE sagagen_schema.findings (
    finding    uuid PRIMARY KEY, -- Follows from the step's key and the kind.
    uid        uuid NOT NULL,
    step_key   uuid NOT NULL,
    found_at   timestamptz NOT NULL,
    closed_at  timestamptz,
    generation integer NOT NULL,
    op         integer NOT NULL,
    kind       text NOT NULL,
    step       text NOT NULL,
    workflow   text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    actor      text NOT NULL DEFAULT '',
    reason     text NOT NULL DEFAULT ''
);
CREATE INDEX findings_by_run ON sagagen_schema.findings (uid);
CREATE INDEX findings_by_time ON sagagen_schema.findings (found_at, finding);
CREATE INDEX findings_open ON sagagen_schema.findings (found_at, finding) WHERE closed_at IS NULL;

-- Calls of the alert hook. A delivered one keeps its row, so that it is not raised again.
CREATE TABLE sagagen_schema.alerts (
    uid       uuid NOT NULL,
    alert     uuid NOT NULL, -- Follows from its cause. For a finding, the finding's own.
    raised_at timestamptz NOT NULL,
    due       timestamptz,   -- When a worker may call the hook. Null once delivered.
    token     bigint NOT NULL,
    attempts  integer NOT NULL,
    seen      integer NOT NULL, -- For a stop: the history up to this position has been searched for stops.
    kind      text NOT NULL,
    reason    text NOT NULL,
    step      text NOT NULL,
    workflow  text COLLATE "C" NOT NULL,
    id        text COLLATE "C" NOT NULL,
    PRIMARY KEY (uid, alert)
);
CREATE INDEX alerts_due ON sagagen_schema.alerts (due) WHERE due IS NOT NULL;

-- Periodic passes over all runs, each made by one worker at a time. Only the first shard's table is used.
CREATE TABLE sagagen_schema.passes (
    name       text COLLATE "C" PRIMARY KEY,
    token      bigint NOT NULL,
    held_until timestamptz NOT NULL,
    ended_at   timestamptz,      -- Null during a pass,
    shard      integer NOT NULL, -- which has come as far as this shard
    after      uuid NOT NULL     -- and this run.
);
