SELECT
    table_catalog, table_schema, table_name, table_type, creation_time,
    base_table_catalog, base_table_schema, base_table_name,
    IF(table_type IN ('VIEW', 'MATERIALIZED VIEW', 'EXTERNAL'), ddl, NULL) AS ddl
FROM {views}.TABLES
