SELECT extnamespace::regnamespace::text AS schema,
       set_config('search_path', extnamespace::regnamespace::text, false)
FROM pg_extension
WHERE extname = 'pg_stat_statements'
