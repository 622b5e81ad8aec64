-- The server's counts of changed rows, if it logs every statement of this database.
-- A partition's are its root's. What a foreign key or a write to a parent may have done is not counted.
WITH counted AS (
    SELECT c.oid, coalesce(pg_partition_root(c.oid), c.oid)::oid AS root,
           pg_stat_get_tuples_inserted(c.oid) + CASE WHEN EXISTS (
               SELECT FROM pg_constraint
               WHERE conrelid = c.oid AND contype = 'f' AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd'))
           ) THEN 0 ELSE pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid) END AS attempted
    FROM pg_class c
    WHERE c.relkind = 'r' AND c.relpersistence <> 't'
      AND (c.relispartition OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid))
      AND NOT EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
      )
), here AS (
    SELECT oid FROM pg_database WHERE datname = current_database()
)
SELECT t.oid::text AS id, n.nspname::text AS schema, root.relname::text AS "table", t.attempted,
       pg_stat_get_mod_since_analyze(t.oid) AS committed, pg_stat_get_autoanalyze_count(t.oid) AS analyses,
       t.oid IN (
           SELECT relation FROM pg_locks
           WHERE database = (TABLE here) AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
       ) AS is_being_written,
       EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid IN (t.oid, t.root)) AS is_replicated,
       statement_timestamp() AS now
FROM counted t
JOIN pg_class root ON root.oid = t.root
JOIN pg_namespace n ON n.oid = root.relnamespace
WHERE n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
  AND (current_setting('log_statement') = 'all' OR current_setting('log_min_duration_statement') = '0')
  AND NOT EXISTS (
      SELECT FROM pg_db_role_setting s CROSS JOIN unnest(s.setconfig) AS setting
      WHERE s.setdatabase IN (0, (TABLE here))
        AND setting ~ '^log_statement=(?!all$)|^log_min_duration_statement=(?!0(ms)?$)'
  )
