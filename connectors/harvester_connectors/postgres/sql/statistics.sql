SELECT s.queryid, s.query, s.calls, pg_get_userbyid(s.userid)::text AS role, d.datname::text AS database,
       pg_get_userbyid(s.userid) = current_user AS is_ours
FROM pg_stat_statements s
JOIN pg_catalog.pg_database d ON d.oid = s.dbid
ORDER BY d.datname, s.userid, s.calls, s.queryid
