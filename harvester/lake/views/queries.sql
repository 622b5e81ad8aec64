-- A statement with no time of its own has only the time of its harvest, which is not shown as its own.
-- A definition in a catalog or in dbt's manifest describes a table, and is no run.
CREATE VIEW internal.runs AS
SELECT
    * REPLACE (
        coalesce(started_at, if(origin = 'log', effective_at, NULL)) AS started_at,
        coalesce(dashboard, 'workbook ' || workbook, 'chart ' || chart) AS dashboard
    ),
    if(origin = 'log', effective_at, NULL) AS ended_at
FROM store.runs
WHERE origin NOT IN ('catalog', 'declared') AND effective_at <= as_of();

-- Each run with what it cost. BigQuery gives a script the sums of its children, so there only they count.
CREATE VIEW internal.costed_runs AS
WITH late AS (
    SELECT system, query_id, sum(credits) AS credits
    FROM (SELECT system, query_id, max(credits) AS credits FROM store.costs GROUP BY system, query_id, hour)
    GROUP BY ALL
), scripts AS (
    SELECT DISTINCT system, parent_id AS query_id, true AS repeats
    FROM store.runs SEMI JOIN (FROM store.systems WHERE dialect = 'bigquery') USING (system)
    WHERE parent_id <> query_id AND coalesce(bytes_scanned, bytes_billed) IS NOT NULL
)
SELECT r.* REPLACE (
    if(repeats, NULL, bytes_scanned) AS bytes_scanned,
    if(repeats, NULL, bytes_billed) AS bytes_billed,
    greatest(r.credits, late.credits) AS credits
)
FROM internal.runs AS r LEFT JOIN late USING (system, query_id) LEFT JOIN scripts USING (system, query_id);

CREATE VIEW queries AS
SELECT
    r.system,
    r.query_id,
    r.started_at,
    r.ended_at,
    r.user_name,
    if(o.outcome = 'rolled_back', o.outcome, coalesce(r.status, 'success')) AS status,
    r.error,
    o.targets[1] AS target_table,
    r.rows_written,
    coalesce(o.writer, r.writer) AS writer,
    r.shape_id,
    CASE WHEN r.names IS NULL THEN s.template ELSE list_reduce(
        r.names, lambda done, name, place: replace(done, '__Gen' || place || '__', name), s.template
    ) END AS text,
    r.bytes_scanned,
    r.bytes_billed,
    r.credits,
    r.application,
    r.workbook,
    r.dashboard,
    r.chart,
    r.person,
    r.role_name AS role
FROM internal.costed_runs AS r
LEFT JOIN store.shapes AS s USING (shape_id)
LEFT JOIN store.outcomes AS o USING (system, query_id, effective_at);

-- The set of columns that each run read. Its own outcome says, if it has one, and else its shape's span.
CREATE VIEW internal.run_readings AS
SELECT r.system, r.query_id, r.effective_at, r.started_at, r.user_name, r.shape_id, o.reading_id,
    r.application, r.dashboard, r.person, r.role_name
FROM internal.runs AS r
JOIN store.outcomes AS o USING (system, query_id, effective_at)
WHERE o.reading_id IS NOT NULL
UNION ALL
SELECT r.system, r.query_id, r.effective_at, r.started_at, r.user_name, r.shape_id, s.reading_id,
    r.application, r.dashboard, r.person, r.role_name
FROM internal.runs AS r
JOIN store.read_spans AS s
    ON (s.system = r.system AND s.shape_id = r.shape_id AND s.record_id = r.record_id)
    AND epoch_us(s.effective_at) // 86400000000 = epoch_us(r.effective_at) // 86400000000
    AND r.effective_at >= s.effective_at AND r.effective_at < coalesce(s.valid_to, 'infinity')
ANTI JOIN store.outcomes AS o ON o.system = r.system AND o.query_id = r.query_id AND o.effective_at = r.effective_at
WHERE coalesce(r.status, 'success') = 'success';

CREATE VIEW column_reads AS
SELECT system, query_id, started_at, user_name, table_name, column_name
FROM internal.run_readings
JOIN store.readings USING (reading_id)
WHERE reason IS NULL;
