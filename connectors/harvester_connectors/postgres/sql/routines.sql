-- Functions and procedures, and the triggers and rules that an ordinary session fires.
WITH routines AS (
    SELECT 'pg_proc'::regclass AS class, oid AS id, pronamespace AS namespace, proowner AS owner,
           format('%s(%s)', proname, oidvectortypes(proargtypes)) AS name, NULL::oid AS relation
    FROM pg_proc
    WHERE prokind IN ('f', 'p')
    UNION ALL
    SELECT 'pg_trigger'::regclass, t.oid, c.relnamespace, c.relowner, format('%s on %s()', t.tgname, c.relname), c.oid
    FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
    WHERE NOT t.tgisinternal AND t.tgenabled IN ('O', 'A')
    UNION ALL
    SELECT 'pg_rewrite'::regclass, r.oid, c.relnamespace, c.relowner, format('%s on %s()', r.rulename, c.relname), c.oid
    FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
    WHERE r.rulename <> '_RETURN' AND r.ev_enabled IN ('O', 'A')
)
SELECT current_database()::text AS database, n.nspname::text AS schema, r.name AS "table", 'routine' AS kind,
       pg_get_userbyid(r.owner)::text AS owner,
       CASE r.class WHEN 'pg_proc'::regclass THEN pg_get_functiondef(r.id)
                    WHEN 'pg_trigger'::regclass THEN pg_get_triggerdef(r.id)
                    ELSE rtrim(pg_get_ruledef(r.id), ';') END AS definition
FROM routines r
JOIN pg_namespace n ON n.oid = r.namespace
WHERE n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
  -- An extension's own, what a type brought with it, and a partition's copy of its parent's trigger.
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = r.class AND objid = r.id AND deptype IN ('e', 'i', 'P'))
  AND NOT EXISTS (
      SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = r.relation AND deptype = 'e'
  )
ORDER BY 2, 3
