-- name: marks
-- Each writer's last digests, the newest first. Where a file or a manifest gave one, the log's are not needed:
-- dbt adds constants of its own to a snapshot, and a developer's builds have theirs.
WITH developers AS (
    SELECT writer, builder FROM internal.dbt_builds SEMI JOIN internal.development_copies USING (system, table_name)
), marked AS (
    FROM store.runs AS run
    WHERE system = $system AND writer IS NOT NULL AND filter_mark >> 32 = $key_id AND effective_at <= as_of()
        AND status = 'success' AND NOT (origin = 'log' AND (starts_with(writer, 'snapshot.') OR EXISTS (
            FROM developers WHERE developers.writer = run.writer AND builder = [user_name, lower(dbt_target)]
        )))
    QUALIFY origin <> 'log' OR bool_and(origin = 'log') OVER (PARTITION BY writer)
)
SELECT writer, arg_max(filter_mark, (effective_at, position), $most) FROM marked GROUP BY writer;
