-- name: DeclareWorkflow :many
INSERT INTO sagagen_schema.workflows AS w (name, version, event, entry) VALUES (@name, @version, @event, @entry)
ON CONFLICT (name) DO UPDATE SET version = excluded.version, event = excluded.event, entry = excluded.entry
WHERE excluded.version > w.version OR excluded.version = w.version AND (excluded.event <> '' OR w.event = '')
RETURNING name;

-- name: Workflows :many
SELECT w.entry FROM sagagen_schema.workflows w
WHERE (@name::text = '' OR w.name = @name::text) AND (@event::text = '' OR w.event = @event::text) ORDER BY w.name;

-- name: ForgetWorkflow :many
DELETE FROM sagagen_schema.workflows WHERE name = @name RETURNING name;

-- name: RetireRun :many
-- RetireRun reports whether the run is still live. It also gives false for a run that has lost the id already.
WITH renamed AS (
    UPDATE sagagen_schema.runs r SET id = @new_id::text
    WHERE r.id = @id::text AND r.workflow = @workflow::text AND r.uid = @uid::uuid
        AND EXISTS (SELECT 1 FROM sagagen_schema.ended e WHERE e.uid = @uid::uuid)
    RETURNING r.uid
), findings AS (
    UPDATE sagagen_schema.findings f SET id = @new_id::text WHERE f.uid = (SELECT n.uid FROM renamed n)
), alerts AS (
    UPDATE sagagen_schema.alerts a SET id = @new_id::text WHERE a.uid = (SELECT n.uid FROM renamed n)
)
SELECT EXISTS (SELECT 1 FROM sagagen_schema.live v WHERE v.uid = @uid::uuid)::boolean AS live;
