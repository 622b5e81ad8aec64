-- What ALTER ROLE and ALTER DATABASE have set, which no log shows. An empty name stands for all.
SELECT coalesce(d.datname, '') AS database, coalesce(r.rolname, '') AS role, substr(setting, 13) AS path
FROM pg_db_role_setting s
CROSS JOIN unnest(s.setconfig) AS setting
LEFT JOIN pg_database d ON d.oid = s.setdatabase
LEFT JOIN pg_roles r ON r.oid = s.setrole
WHERE setting LIKE 'search\_path=%'
ORDER BY 1, 2
