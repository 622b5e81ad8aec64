-- pg_catalog, since information_schema hides materialized views and tables with no grant.
WITH listed AS (
    SELECT c.oid, n.nspname, c.relname, c.relowner,
           CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized_view' WHEN 'f' THEN 'external'
                ELSE 'table' END AS kind,
           CASE WHEN c.relkind IN ('r', 'm')
                THEN coalesce(nullif(pg_stat_get_live_tuples(c.oid), 0), nullif(c.reltuples, -1)::bigint)
           END AS row_count,
           c.relkind
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
      AND NOT EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
      )
)
SELECT current_database()::text AS database, t.nspname::text AS schema, t.relname::text AS "table",
       a.attname::text AS "column", (row_number() OVER columns)::int AS position,
       format_type(a.atttypid, a.atttypmod) AS data_type, t.kind, pg_get_userbyid(t.relowner)::text AS owner,
       CASE WHEN t.relkind IN ('v', 'm') AND row_number() OVER columns = 1 THEN format(
           'CREATE %s %I.%I AS %s', CASE t.relkind WHEN 'v' THEN 'VIEW' ELSE 'MATERIALIZED VIEW' END,
           t.nspname, t.relname, rtrim(pg_get_viewdef(t.oid), ';')
       ) END AS definition,
       t.row_count
FROM listed t
LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
WINDOW columns AS (PARTITION BY t.oid ORDER BY a.attnum)
ORDER BY 2, 3, 5
