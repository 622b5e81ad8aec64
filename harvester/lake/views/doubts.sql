-- The gaps in writes, less those of routines whose lineage a file declares. Their details start with the routine.
SELECT gap.*
FROM {doubts} AS gap
ANTI JOIN (
    SELECT DISTINCT '.' || lower(regexp_replace(writer, '["`]|\(.*', '', 'g')) AS job, target_table
    FROM {edges}
    WHERE system = '(declared)' AND valid_to IS NULL AND lasting AND writer <> 'same_as'
) AS declared ON gap.reason IN ('procedure_call', 'dynamic_sql') AND (
    ends_with('.' || lower(replace(split_part(gap.detail, ':', 1), '"', '')), job)
    OR ends_with(job, '.' || lower(gap.detail))
    OR gap.table_name = target_table AND starts_with(gap.detail, gap.writer || ':')
)
