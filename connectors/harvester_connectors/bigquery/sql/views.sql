SELECT table_catalog, table_schema, table_name, view_definition, use_standard_sql
FROM {views}.VIEWS
