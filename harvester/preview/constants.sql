-- name: marks
-- Each writer's last digests, the newest first. Where a file or a manifest gave one, the log's are not needed:
-- dbt adds constants of its own to a snapshot, and a developer's builds have theirs. But an incremental model
-- is compared in the form that it last had.
WITH developers AS (
    SELECT writer, builder FROM internal.dbt_builds SEMI JOIN internal.development_copies USING (system, table_name)
), marked AS (
    FROM store.runs AS run
    WHERE system = $system AND writer IS NOT NULL AND filter_mark IS NOT NULL AND effective_at <= as_of()
        AND status = 'success' AND NOT (origin = 'log' AND (starts_with(writer, 'snapshot.') OR EXISTS (
            FROM developers WHERE developers.writer = run.writer AND builder = [user_name, lower(dbt_target)]
        )))
    QUALIFY origin <> 'log' OR bool_and(origin = 'log') OVER (PARTITION BY writer) OR list_contains($in_two_forms, writer)
)
SELECT writer, arg_max(filter_mark, (effective_at, position), $most) FROM marked GROUP BY writer;
