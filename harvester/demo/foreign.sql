-- A row if the lake holds anything but the demo.
SELECT 1 FROM store.runs WHERE system <> $system OR NOT starts_with(query_id, $prefix)
UNION ALL
SELECT 1 FROM store.listings WHERE system <> $system OR NOT starts_with(table_name, 'SHOP.')
UNION ALL
SELECT 1 FROM store.edges WHERE system <> $system AND writer IS DISTINCT FROM 'looker:shop_bi'
LIMIT 1;
