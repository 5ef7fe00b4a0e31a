CREATE SCHEMA IF NOT EXISTS sagagen_schema;

-- One row: the version of this schema, and how many shards the database has.
CREATE TABLE sagagen_schema.meta (
    one     boolean PRIMARY KEY DEFAULT true CHECK (one),
    version integer NOT NULL,
    shards  integer NOT NULL
);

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
    recent      text NOT NULL DEFAULT '[]' -- JSON: the admissions that count against the rate.
) WITH (fillfactor = 50);

-- A queued run's place, from its start until just after its end.
CREATE TABLE sagagen_schema.tickets (
    uid      uuid PRIMARY KEY,
    due      timestamptz NOT NULL,
    priority integer NOT NULL,
    state    text COLLATE "C" NOT NULL, -- waiting, blocked (by its key), admitted or ended.
    queue    text COLLATE "C" NOT NULL,
    key      text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX tickets_in_order ON sagagen_schema.tickets (state, queue, priority DESC, due, uid);
CREATE INDEX tickets_by_key ON sagagen_schema.tickets (key, state, priority DESC, due, uid) WHERE key <> '';
