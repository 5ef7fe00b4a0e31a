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
