-- One row a statement, with all its access rows as JSON. QUERY_HISTORY can repeat a row, and a swap has two.
WITH accesses AS (
    SELECT
        min(place) AS place,
        bool_or(
            coalesce(direct_objects_accessed, base_objects_accessed, objects_modified, object_modified_by_ddl) IS NOT NULL
        ) AS has_access,
        to_json(list(DISTINCT {
            'direct': direct_objects_accessed,
            'base': base_objects_accessed,
            'modified': objects_modified,
            'ddl': object_modified_by_ddl,
            'outside': CASE WHEN event_source ILIKE 'horizon_irc' THEN coalesce(additional_properties, '{}') END
        }))::VARCHAR AS access
    FROM batch
    GROUP BY coalesce(query_id, place::VARCHAR)
)
SELECT * EXCLUDE (place, direct_objects_accessed, base_objects_accessed, objects_modified, object_modified_by_ddl)
FROM batch
JOIN accesses USING (place)
ORDER BY place
