-- name: routines
SELECT DISTINCT kind, routine_name, system FROM routines WHERE coalesce(system = $system, true);

-- name: nodes
SELECT system, table_name, column_name, kind, title, owner FROM bi_nodes;

-- name: in_labels
-- Whether any word is in any tag or owner.
WITH texts(text) AS (
    SELECT value FROM store.labels WHERE kind IN ('owner', 'tag')
    UNION SELECT unnest(list_concat([owner], tags, flatten([listed.tags FOR listed IN "columns"]))) FROM store.listings
    UNION SELECT unnest(field_tags).tag FROM store.listings
)
SELECT EXISTS (FROM texts, unnest($words) AS given(word) WHERE contains(internal.dotted(text), word));

-- name: gaps
-- What may hide a name: a table whose columns are not all known, and a source that fell short.
SELECT system, table_name, column_name, reason, detail, query_id, affects
FROM (
    SELECT *, 'lineage' AS affects
    FROM internal.doubts ANTI JOIN internal.catalog_tables USING (system, table_name)
    WHERE alive(valid_from, valid_to) AND table_name IS NOT NULL AND column_name IS NULL
    UNION ALL BY NAME
    SELECT *, 'source' AS affects FROM store.source_gaps WHERE alive(valid_from, NULL)
)
WHERE coalesce(system = $system, true)
ORDER BY ALL;
