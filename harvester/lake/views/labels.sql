-- A name or pattern as it is matched. The leading dot lets one LIKE find a whole name or a suffix.
CREATE MACRO internal.dotted(name) AS '.' || lower(replace(replace(name, '"', ''), '`', ''));

CREATE MACRO internal.last_part(dotted) AS string_split(dotted, '.')[-1];

-- Whose word on an owner counts most: the configuration's, a document's such as dbt's, then a CODEOWNERS file's,
-- where one that is configured wins over one that was found.
CREATE MACRO internal.standing(origin) AS
    CASE WHEN origin = 'config' THEN 4 WHEN origin = 'codeowners' THEN 2 WHEN starts_with(origin, 'codeowners:') THEN 1 ELSE 3 END;

-- Each pattern has a key that all of its matches share, so that most are found by a hash join.
CREATE VIEW internal.patterns AS
WITH split AS (
    SELECT *, internal.dotted(pattern) AS dotted, string_split(dotted, '.') AS parts
    FROM store.labels
    WHERE kind NOT IN ('loader', 'description', 'path', 'price')
)
SELECT
    origin, kind, system, pattern, value,
    '%' || replace(regexp_replace(dotted, '([%_\\])', '\\\1', 'g'), '*', '%') AS wildcards,
    if(contains(parts[-1], '*'), '*', parts[-1]) AS table_key,
    CASE
        -- It matches a table's columns only by matching the table, and they inherit that.
        WHEN parts[-1] = '*' THEN NULL
        -- As an owner or an origin, `stg_*` means tables, not the columns that start so.
        WHEN contains(parts[-1], '*') THEN if(kind = 'tag', '*', NULL)
        WHEN len(parts) = 2 OR contains(parts[-2], '*') THEN parts[-1]
        ELSE parts[-2] || '.' || parts[-1]
    END AS column_key
FROM split;

-- The labels that match the (system, table_name, column_name) rows of a view or table, given by name.
-- A label of a whole table comes once, with no column_name. A field is matched as `column.path`.
CREATE MACRO internal.labels_of(relation) AS TABLE
WITH table_names AS (
    SELECT *, internal.dotted(table_name) AS dotted
    FROM (SELECT DISTINCT system, table_name FROM query_table(relation))
), table_keys AS (
    SELECT *, unnest(list_distinct(['*', internal.last_part(dotted)])) AS key FROM table_names
), column_keys AS (
    SELECT
        system, table_name, column_name, dotted,
        unnest([
            '*',
            internal.last_part(internal.dotted(column_name)),
            array_to_string(string_split(dotted || internal.dotted(column_name), '.')[-2:], '.')
        ]) AS key
    FROM query_table(relation) JOIN table_names USING (system, table_name)
    WHERE column_name IS NOT NULL
)
SELECT p.kind, n.system, n.table_name, NULL::VARCHAR AS column_name, p.value, p.origin, p.pattern
FROM table_keys AS n
JOIN internal.patterns AS p ON p.table_key = n.key
WHERE coalesce(lower(p.system) = lower(n.system), true)
    AND (n.dotted || if(ends_with(p.pattern, '.*'), '.', '')) LIKE p.wildcards ESCAPE '\'
UNION ALL
SELECT p.kind, n.system, n.table_name, n.column_name, p.value, p.origin, p.pattern
FROM column_keys AS n
JOIN internal.patterns AS p ON p.column_key = n.key
WHERE coalesce(lower(p.system) = lower(n.system), true)
    AND (n.dotted || internal.dotted(n.column_name)) LIKE p.wildcards ESCAPE '\';
