-- pg_catalog, since information_schema hides materialized views and tables with no grant.
-- A partition is another name for its parent, and so is a child of one parent with no column of its own.
WITH listed AS (
    SELECT c.oid, n.nspname, c.relname, c.relowner, c.relkind, format('%I.%I', n.nspname, c.relname) AS name,
           parents.names AS parents,
           (n.nspname, c.relname) IN (SELECT schemaname, tablename FROM pg_publication_tables) AS published,
           CASE WHEN c.relispartition OR cardinality(parents.names) = 1 AND NOT EXISTS (
                    SELECT FROM pg_attribute
                    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attinhcount = 0
                ) THEN 'partition'
                WHEN c.relkind = 'v' THEN 'view' WHEN c.relkind = 'm' THEN 'materialized_view'
                WHEN c.relkind = 'f' THEN 'external' ELSE 'table' END AS kind,
           CASE WHEN c.relkind IN ('r', 'm')
                THEN coalesce(nullif(pg_stat_get_live_tuples(c.oid), 0), nullif(c.reltuples, -1)::bigint,
                              -- New or truncated, and given no row since. A standby does not count rows.
                              CASE WHEN current_setting('track_counts')::boolean AND NOT pg_is_in_recovery() THEN 0 END)
           END AS row_count,
           -- As of the last vacuum or analyze, and without indexes. The exact size would lock each table.
           nullif(c.relpages + coalesce((SELECT relpages FROM pg_class WHERE oid = c.reltoastrelid), 0)::bigint, 0)
               * current_setting('block_size')::bigint AS size_bytes
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN (
        SELECT inhrelid, array_agg(inhparent::regclass::text ORDER BY inhseqno) AS names FROM pg_inherits GROUP BY 1
    ) parents ON parents.inhrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_' AND n.nspname <> '_timescaledb_internal'
      AND NOT EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
      )
), partitioned AS (
    SELECT pg_partition_root(oid)::oid AS oid, sum(row_count)::bigint AS row_count, sum(size_bytes)::bigint AS size_bytes,
           bool_or(published) AS published
    FROM listed WHERE kind = 'partition' GROUP BY 1
)
SELECT current_database()::text AS database, t.nspname::text AS schema, t.relname::text AS "table",
       a.attname::text AS "column", (row_number() OVER columns)::int AS position,
       format_type(a.atttypid, a.atttypmod) AS data_type, t.kind, pg_get_userbyid(t.relowner)::text AS owner,
       CASE WHEN row_number() OVER columns > 1 THEN NULL
            WHEN t.relkind IN ('v', 'm') THEN format(
                'CREATE %s %s AS %s', CASE t.relkind WHEN 'v' THEN 'VIEW' ELSE 'MATERIALIZED VIEW' END,
                t.name, rtrim(pg_get_viewdef(t.oid), ';')
            )
            WHEN t.kind = 'partition' THEN format('CREATE TABLE %s (%s) PARTITION OF %s', t.name, (
                SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum)
                FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped
            ), t.parents[1])
            ELSE nullif(concat_ws(
                '; ',
                'ALTER TABLE ' || t.name || ' INHERIT ' || array_to_string(t.parents, ', INHERIT '),
                'ALTER TABLE ' || t.name || (
                    SELECT string_agg(
                        format(' ALTER COLUMN %I SET EXPRESSION AS (%s)', attname, pg_get_expr(adbin, adrelid)),
                        ',' ORDER BY attnum
                    )
                    FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                    WHERE attrelid = t.oid AND attgenerated <> '' AND NOT attisdropped
                )
            ), '')
       END AS definition,
       CASE WHEN t.kind <> 'partition' THEN coalesce(t.row_count, partitioned.row_count) END AS row_count,
       CASE WHEN t.kind <> 'partition' THEN coalesce(partitioned.size_bytes, t.size_bytes) END AS size_bytes,
       col_description(t.oid, a.attnum) AS description, obj_description(t.oid, 'pg_class') AS table_description,
       CASE WHEN coalesce(partitioned.published, false) OR t.published THEN ARRAY['shared'] END AS table_tags
FROM listed t
LEFT JOIN partitioned USING (oid)
LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped AND t.kind <> 'partition'
WINDOW columns AS (PARTITION BY t.oid ORDER BY a.attnum)
ORDER BY 2, 3, 5
