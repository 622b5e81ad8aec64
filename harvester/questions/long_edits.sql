-- name: statements
-- The text of the statement that gave a cut expression, and of the one that put another in its place.
WITH cut AS (
    SELECT DISTINCT system, target_system, target_table, valid_from, valid_to, opened_by, closed_by
    FROM store.edges WHERE target_table IN $tables AND contains(expression, '…#') AND valid_to IS NOT NULL
)
SELECT target_system, cut.target_table, valid_to, arg_max(old.text, valid_from), arg_max(new.text, valid_from)
FROM cut
JOIN queries AS old ON (old.system, old.query_id) = (cut.system, opened_by)
JOIN queries AS new ON (new.system, new.query_id) = (cut.system, closed_by)
WHERE old.text <> new.text
GROUP BY ALL;
