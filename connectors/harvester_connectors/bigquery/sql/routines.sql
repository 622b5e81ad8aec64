SELECT routine_catalog, routine_schema, routine_name, last_altered, ddl
FROM {views}.ROUTINES
