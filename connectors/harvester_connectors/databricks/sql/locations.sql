-- Unity Catalog lets no one reach a managed table by its path.
SELECT "table", location, min(event_time) AS "at" FROM (
    SELECT source_table_full_name AS "table", source_path AS location, event_time FROM batch
    UNION ALL
    SELECT target_table_full_name, target_path, event_time FROM batch
)
WHERE "table" IS NOT NULL AND '__unitystorage' NOT IN location
GROUP BY ALL
ORDER BY 3, 1, 2
