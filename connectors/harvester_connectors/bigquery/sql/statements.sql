-- A row of STATEMENTS for each row of JOBS, with what jobs.py needs to complete it.
-- Records are read by pattern: they come as JSON, wrapped in their column's name, as Python prints them,
-- or already joined into `project.dataset.table`.
WITH cells AS (
    SELECT
        *,
        [
            coalesce(destination_table, concat_ws(
                '.', destination_table_project_id, destination_table_dataset_id, destination_table_table_id
            )),
            concat(referenced_tables),
            concat(referenced_logical_views)
        ].list_transform(lambda cell: CASE
            WHEN contains(cell, '\u') THEN coalesce(try(json(cell))::VARCHAR, cell)
            WHEN contains(cell, '{') THEN cell
            ELSE regexp_replace(
                cell, '(?:([\w-]+)[.:])?(\w+)\.([^,;"''\]]+)', '{projectid:"\1",datasetid:\2,tableid:\3}', 'g'
            )
        END).list_transform(lambda cell: regexp_extract_all(
            regexp_replace(cell, '(?i)\w+["'']?\s*:\s*(null|none)\s*([,}])', '\2', 'g'), '\{[^{}]*\}'
        ).list_transform(lambda item: {
            'projectId': nullif(regexp_extract(item, '(?i)project_?id["'']?\s*:\s*["'']?([^"'',}]*)', 1), ''),
            'datasetId': regexp_extract(item, '(?i)dataset_?id["'']?\s*:\s*["'']?([^"'',}]*)', 1),
            'tableId': regexp_extract(item, '(?i)table_?id["'']?\s*:\s*["'']?([^"'',}]*)', 1)
        }).list_filter(lambda t: t.datasetId <> '' AND t.tableId <> '')) AS tables,
        regexp_replace(error_result, '(?i)["'']?\w+["'']?\s*:\s*(null|none|""|\{)|[{}\s,]', '', 'g') <> ''
            OR statement_status(trim(state), NULL) IN ('failed', 'rolled_back') AS failed,
        nullif(regexp_extract(
            session_info, '^[^{]+$|(?i:session_?id)["'']?\s*:\s*["'']([^"'']+)'
        ).regexp_replace('.*["'']', ''), '') AS session,
        upper(statement_type) AS verb,
        coalesce(upper(job_type), 'QUERY') AS kind,
        -- A continuous query writes for as long as it runs, so it counts at once.
        statement_status(trim(state), NULL) <> 'running' OR lower(concat(continuous)) = 'true' AS finished,
        -- Users can choose a job's id, and it is unique only within its project. The session tells them apart.
        concat(project_id || ':') AS prefix,
        lower(replace(query, '`', '')) AS plain,
        try_cast(regexp_extract(query, $expiry, 1) || regexp_extract(query, $expiry, 2) AS TIMESTAMPTZ) AS expires
    FROM batch
    WHERE NOT regexp_matches(concat(labels), '["'']' || $own || '\W+(value\W+)?pull["'']')
),
jobs AS (
    SELECT
        *,
        tables[1][1] AS target,
        tables.list_transform(lambda side: side.list_filter(
            lambda t: NOT regexp_full_match(t.datasetId || '.' || t.tableId, $hidden)
                OR regexp_full_match(t.datasetId || '.' || t.tableId, $frame)
        ).list_transform(lambda t: concat_ws(
            '.',
            if(contains(t.projectId, '.'), '"' || t.projectId || '"', coalesce(t.projectId, project_id)),
            t.datasetId,
            regexp_replace(t.tableId, $decorator, '')
        ))) AS names,
        CASE
            WHEN _unreadable IS NOT NULL THEN 'unreadable_row'
            WHEN problem IS NOT NULL THEN problem
            WHEN coalesce(query, job_type, verb, tables[1][1].tableId) IS NULL THEN NULL  -- a background job
            WHEN kind = 'QUERY' AND query IS NULL THEN 'text_hidden'
            WHEN starts_with(ltrim(plain), '#standardsql') THEN NULL
            WHEN query_dialect ILIKE '%LEGACY_SQL' OR starts_with(ltrim(plain), '#legacysql') THEN 'legacy_sql'
            WHEN query_dialect IS NULL AND regexp_matches(plain, '\b(from|join)\s+\[[\w:.-]+\.[\w$@-]+\]')
                THEN 'legacy_sql'
        END AS trouble
    FROM cells
),
placed AS (
    SELECT
        *,
        names[1][1] AS target_name,
        -- A script repeats its children's sums. The lake sees to that, unless they do not name their parent.
        verb = 'SCRIPT' AND (SELECT bool_or(starts_with(job_id, 'script_job_') AND parent_job_id IS NULL) FROM batch)
            AS is_repeated,
        kind = 'QUERY' AND (coalesce(verb, 'SELECT') = 'SELECT' OR trouble IS NOT NULL AND verb <> 'SCRIPT')
            AS goes_to_destination,
        -- DDL and DML name their target. What the text leaves out of that name is the job's default.
        verb <> 'SELECT' AND target_name IS NOT NULL AND trouble IS NULL
            AND contains(plain, lower(target.tableId)) AS names_target,
        NOT contains(plain, lower(target.datasetId) || '.') AS is_bare,
        starts_with(job_id, 'scheduled_query_') AND target_name IS NOT NULL AS is_scheduled,
        time_bucket(INTERVAL 5 MINUTE, creation_time) AS slot,
        list_sort(list_distinct(names[2] || names[3])) AS referenced,
        -- A view of metadata is listed under another name than the text has.
        referenced.list_filter(
            lambda name: name IS DISTINCT FROM target_name AND NOT regexp_matches(name, 'INFORMATION_SCHEMA|\.__\w+__$')
        ) AS sources,
        kind = 'QUERY' AND NOT coalesce(failed, false) AND trouble IS NULL AND NOT regexp_matches(
            concat(verb), '^(SCRIPT|CALL|ALTER|DROP|GRANT|REVOKE)|^CREATE_TABLE$|FUNCTION|PROCEDURE|POLICY|INDEX'
        ) AS moves_rows
    FROM jobs
)
SELECT
    coalesce(_unreadable, job_id) AS query_id,
    CASE
        -- Masking hides the date, so a near one is written as a period.
        WHEN expires <= creation_time + INTERVAL 1 DAY THEN regexp_replace(query, $expiry, $expires_soon)
        WHEN verb = 'SELECT' THEN coalesce(query, 'SELECT')  -- so that a hidden read is not taken for a write
        ELSE query
    END AS text,
    coalesce(start_time, creation_time) AS started_at,
    end_time AS ended_at,
    coalesce(nullif(user_email, ''), principal_subject) AS user_name,
    -- The console's CSV indents them, and puts them under the column's name.
    regexp_replace(regexp_replace(labels, '\s', '', 'g'), '^\{"labels":(\[.*\])\}$', '\1') AS tag,
    coalesce(session, prefix || parent_job_id, prefix || job_id) AS session_id,
    transaction_id,
    parent_job_id AS parent_id,
    if(names_target AND NOT is_bare AND NOT contains(plain, lower(target.projectId)), target.projectId, project_id)
        AS "database",
    CASE WHEN names_target AND is_bare THEN
        if(target.projectId <> project_id, regexp_replace(target_name, '\.[^.]*$', ''), target.datasetId)
    END AS "schema",
    if(failed, 'failed', 'success') AS status,
    if(failed, coalesce(try(json_extract_string(error_result, '$..message')[1]), error_result), NULL) AS error,
    regexp_extract_all(dml_statistics, '\d+').list_transform(lambda n: try_cast(n AS BIGINT)).list_sum()::BIGINT
        AS rows_written,
    if(is_repeated, NULL, byte_count(total_bytes_processed)) AS bytes_scanned,
    -- A reservation is paid by the slot, whatever the bytes.
    if(is_repeated OR coalesce(reservation_id, '') NOT IN ('', 'unreserved'), NULL, byte_count(total_bytes_billed))
        AS bytes_billed,
    -- JOBS does not name a scheduled query. It is known by its table and time of day, if no other shares both.
    if(
        is_scheduled AND count(DISTINCT job_id) OVER (PARTITION BY if(is_scheduled, target_name, NULL), slot) = 1,
        'scheduled query into ' || target_name || strftime(slot, ' at %H:%M'),
        NULL
    ) AS writer,
    nullif(regexp_extract(labels, 'dbt_invocation_id\W+(?:value\W+)?([0-9a-f][\w-]+)', 1), '') AS run_id,
    if(goes_to_destination, target_name, NULL) AS destination,
    NULL::VARCHAR AS disposition,
    nullif(referenced, []) AS hints,
    trouble AS problem,
    CASE
        WHEN NOT moves_rows OR sources = [] AND NOT coalesce(names_target AND NOT (
            contains(query, target.tableId) AND (is_bare OR contains(query, target.datasetId))
        ), false) THEN NULL
        WHEN goes_to_destination AND target_name IS NULL
            THEN to_json({'reads': sources.list_transform(lambda name: [name, NULL])})
        ELSE to_json({
            'writes': [{
                'table': concat(target_name), 'beneath': sources.list_transform(lambda name: [name, NULL, NULL])
            }],
            'reads': sources.list_transform(lambda name: [name, NULL])
        })
    END::VARCHAR AS record,
    CASE WHEN goes_to_destination AND NOT coalesce(failed, false)
        THEN nullif(regexp_extract(target.datasetId || '.' || target.tableId, '^' || $result || '$'), '')
    END AS result,
    place,
    job_id,
    creation_time,
    kind AS job_type,
    verb AS statement_type,
    target,
    configuration,
    finished,
    coalesce(
        kind <> 'QUERY'
        OR configuration IS NOT NULL
        OR goes_to_destination AND target_name IS NOT NULL
        -- A write that reads a bare name, which is neither a CTE nor a table that it is said to read.
        OR target_name IS NOT NULL AND parent_job_id IS NULL AND len(list_filter(
            regexp_extract_all(plain, '\b(?:from|join|using)\s+(\w+)(?:[\s,;]|$)', 1),
            lambda name: NOT contains(plain, name || ' as')
                AND NOT list_contains(tables[2].list_transform(lambda t: lower(t.tableId)), name)
        )) > 0,
        false
    ) AND _unreadable IS NULL AS needs_configuration
FROM placed
ORDER BY place
