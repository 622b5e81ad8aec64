-- A field or a chart has the owner and the URL of its node. The configuration's owner wins over the project's.
CREATE VIEW internal.current_nodes AS FROM store.nodes WHERE alive(valid_from, valid_to);

CREATE VIEW bi_nodes AS
WITH owners AS (
    SELECT system, table_name, arg_max(value, (origin = 'config', len(replace(pattern, '*', '')), value)) AS owner
    FROM internal.labels_of('internal.current_nodes')
    WHERE kind = 'owner' AND column_name IS NULL
    GROUP BY ALL
)
SELECT
    system, table_name, n.column_name, n.kind, coalesce(n.title, n.column_name, whole.name) AS title,
    coalesce(owners.owner, whole.owner) AS owner, whole.url, n.state, n.writer
FROM internal.current_nodes AS n
JOIN (
    SELECT system, table_name, owner, url,
        replace(trim(regexp_extract(table_name, '("(?:[^"]|"")*"|[^.]*)$', 1), '"'), '""', '"') AS name
    FROM internal.current_nodes WHERE column_name IS NULL
) AS whole USING (system, table_name)
LEFT JOIN owners USING (system, table_name);
