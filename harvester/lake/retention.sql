-- name: spare_runs
-- Runs that no replay needs. A failed read can abort a transaction, and a child stands in for its parent.
CREATE TEMP TABLE spare_runs AS
SELECT system, query_id
FROM {runs} AS r
SEMI JOIN (FROM {shapes} WHERE role IN ('read', 'chatter')) USING (shape_id)
ANTI JOIN (FROM {outcomes} WHERE outcome NOT IN ('read', 'none') OR len(targets) > 0) USING (system, query_id)
WHERE origin = 'log' AND parent_id IS NULL AND coalesce(status, 'success') = 'success';

-- name: is_spare
EXISTS (FROM spare_runs AS spare WHERE spare.system = old.system AND spare.query_id = old.query_id);

-- name: expiries
SELECT system, max(reads_before) AS reads_before
FROM (FROM {expiries} UNION ALL BY NAME SELECT DISTINCT system, {cutoff} AS reads_before FROM spare_runs)
GROUP BY system;

-- name: oldest_kept
-- The snapshot that was the newest at the cut-off, since a reader may have opened it just after.
SELECT coalesce(max(snapshot_id) FILTER (committed_at <= {cutoff}), min(snapshot_id), 0) FROM {commits};
