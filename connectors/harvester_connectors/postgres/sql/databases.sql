SELECT datname AS name, has_database_privilege(oid, 'CONNECT') AS may_connect, clock_timestamp() AS now,
       current_database() AS current, quote_ident(datname) AS quoted, quote_ident(current_user) AS role
FROM pg_database
WHERE datallowconn AND NOT datistemplate
  AND datname NOT IN ('rdsadmin', 'cloudsqladmin', 'alloydbadmin', 'azure_maintenance', 'azure_sys', '_dodb')
ORDER BY datname
