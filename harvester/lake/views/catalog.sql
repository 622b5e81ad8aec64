-- Names that were dropped or renamed, and had not come back by as_of(). A table's has no column_name.
CREATE VIEW internal.removals AS
SELECT
    system,
    if(change = 'table_renamed', coalesce(before, table_name), table_name) AS table_name,
    CASE change
        WHEN 'column_renamed' THEN coalesce(before, column_name)
        WHEN 'column_dropped' THEN column_name
    END AS column_name,
    changed_at
FROM store.changes
WHERE change IN ('table_dropped', 'table_renamed', 'column_dropped', 'column_renamed')
    AND alive(changed_at, undone_at);

CREATE VIEW internal.catalog_tables AS
WITH chosen AS (
    SELECT system, table_name, coalesce(
        max(observed_at) FILTER (observed_at <= as_of()),
        if(arg_min(appeared IS TRUE, observed_at), NULL, min(observed_at))
    ) AS observed_at
    FROM store.listings
    GROUP BY system, table_name
)
SELECT l.*
FROM store.listings AS l
SEMI JOIN chosen USING (system, table_name, observed_at)
ANTI JOIN (FROM store.lives WHERE scratch) AS s
    ON s.system = l.system AND s.table_name = l.table_name
    AND s.valid_from <= l.observed_at AND l.observed_at < coalesce(s.valid_to, 'infinity')
ANTI JOIN (FROM internal.removals WHERE column_name IS NULL) AS r
    ON r.system = l.system AND r.table_name = l.table_name AND r.changed_at > l.observed_at
WHERE l.dropped IS NOT TRUE AND l.kind IS DISTINCT FROM 'routine';

-- The catalog's columns, with the owners and tags that the warehouse itself gives.
CREATE VIEW internal.listed_columns AS
SELECT
    c.system, c.table_name, c.listed.name AS column_name, c.listed.data_type AS data_type, c.position,
    c.kind AS table_kind, c.owner, list_concat(c.tags, c.listed.tags) AS tags
FROM (
    SELECT
        system, table_name, observed_at, kind, owner, tags,
        unnest("columns") AS listed, generate_subscripts("columns", 1) AS position
    FROM internal.catalog_tables
) AS c
ANTI JOIN internal.removals AS r
    ON r.system = c.system AND r.table_name = c.table_name AND r.column_name = c.listed.name
    AND r.changed_at > c.observed_at;

CREATE VIEW internal.field_tags AS
SELECT system, table_name, unnest(field_tags, recursive := true) FROM internal.catalog_tables;

-- By dotted name, of a table or a column. A project's wins over the warehouse's, which is often an old copy of it.
CREATE VIEW internal.descriptions AS
SELECT system, name, arg_max(description, (is_stated, description)) AS description
FROM (
    SELECT
        system, concat(internal.dotted(table_name), internal.dotted(given.column_name)) AS name, given.description,
        false AS is_stated
    FROM (SELECT system, table_name, unnest(descriptions) AS given FROM internal.catalog_tables)
    UNION ALL
    SELECT known.system, internal.dotted(pattern), value, true
    FROM store.labels, store.systems AS known
    WHERE kind = 'description' AND coalesce(labels.system = known.system, true)
)
GROUP BY ALL;

CREATE VIEW internal.labelled AS FROM internal.labels_of('internal.listed_columns');

-- Any label's owner wins over the warehouse's. Among them it goes by standing, and then the longer pattern.
CREATE VIEW catalog_columns AS
WITH labels AS MATERIALIZED (
    SELECT
        system, table_name, column_name,
        max({
            'standing': internal.standing(origin),
            'own': column_name IS NOT NULL,
            'length': len(replace(pattern, '*', '')),
            'name': value
        }) FILTER (kind = 'owner') AS owner,
        list(value) FILTER (kind = 'tag') AS tags
    FROM internal.labelled
    WHERE kind <> 'origin'
    GROUP BY system, table_name, column_name
)
SELECT
    c.system, c.table_name, c.column_name, c.data_type,
    coalesce(greatest(own.owner, inherited.owner).name, c.owner) AS owner,
    list_sort(list_distinct(list_concat([]::VARCHAR[], c.tags, own.tags, inherited.tags))) AS tags,
    c.position, c.table_kind, copies.copy_of, of_column.description, of_table.description AS table_description
FROM internal.listed_columns AS c
LEFT JOIN internal.development_copies AS copies USING (system, table_name)
LEFT JOIN labels AS own USING (system, table_name, column_name)
LEFT JOIN (FROM labels WHERE column_name IS NULL) AS inherited USING (system, table_name)
LEFT JOIN internal.descriptions AS of_column
    ON of_column.system = c.system AND of_column.name = internal.dotted(c.table_name) || internal.dotted(c.column_name)
LEFT JOIN internal.descriptions AS of_table ON of_table.system = c.system AND of_table.name = internal.dotted(c.table_name);
