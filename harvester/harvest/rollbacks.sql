-- name: find
-- A rollback is a row with a transaction's id, and no id, session or text of its own.
CREATE OR REPLACE TABLE given_rollbacks AS
SELECT position, transaction_id, started_at FROM incoming
WHERE system = $system AND status = 'rolled_back' AND transaction_id IS NOT NULL
    AND coalesce(query_id, session_id) IS NULL
    AND shape_id IN (SELECT shape_id FROM (FROM incoming_shapes UNION ALL BY NAME FROM {shapes}) WHERE template = '');

-- name: take
DELETE FROM incoming WHERE position IN (SELECT position FROM given_rollbacks);
CREATE OR REPLACE TABLE new_rollbacks AS
SELECT transaction_id, started_at FROM given_rollbacks EXCEPT SELECT transaction_id, started_at FROM {rollbacks};

-- name: undone
-- A cluster that is restored counts its transactions anew, so the time must fit too.
SELECT run.* REPLACE ('rolled_back' AS status) FROM {runs} AS run SEMI JOIN {rollbacks} AS rollbacks
    ON run.transaction_id = rollbacks.transaction_id
    AND coalesce(run.effective_at BETWEEN rollbacks.started_at - INTERVAL 1 DAY AND rollbacks.started_at + INTERVAL 7 DAY, true)
WHERE status = 'success';

-- name: apply
UPDATE incoming SET status = 'rolled_back' WHERE position IN (SELECT position FROM ({undone}));
