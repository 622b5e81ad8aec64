-- What the current writers say of each column. A null column_name stands for all of the table's.
-- A `sign` is input, constant, derived (from another table), resolved (from itself or a file), table_only, gap.
CREATE VIEW internal.signs AS
WITH loaders AS (
    SELECT system, lower(pattern) AS name, replace(regexp_replace(name, '([%_\\])', '\\\1', 'g'), '*', '%') AS wildcards
    FROM store.labels
    WHERE kind = 'loader'
), found AS (
    SELECT DISTINCT
        e.target_system AS system, e.target_table AS table_name, e.target_column AS column_name,
        CASE
            WHEN e.kind IN ('input', 'constant') THEN e.kind
            WHEN e.target_column IS NULL THEN 'table_only'
            WHEN (e.source_system = e.target_system AND e.source_table = e.target_table)
                OR internal.is_location(e.source_table) THEN 'resolved'
            ELSE 'derived'
        END AS sign,
        coalesce(a.user_name, e.user_name) AS user_name
    FROM store.edges AS e
    LEFT JOIN store.activity AS a USING (system, activity_id)
    WHERE alive(e.valid_from, e.valid_to) AND (e.target_column IS NOT NULL OR e.kind IN ('input', 'direct'))
        AND NOT (e.evidence = 'declared' AND (e.system, coalesce(a.writer, e.writer, '')) IN (FROM internal.idle_routines))
    UNION ALL BY NAME
    SELECT
        system, table_name, column_name, 'gap' AS sign, user_name,
        {'seen': last_seen, 'reason': reason, 'detail': detail, 'query_id': nullif(query_id, '')} AS gap
    FROM internal.doubts
    WHERE alive(valid_from, valid_to) AND table_name IS NOT NULL
), loading AS (
    SELECT DISTINCT accounts.system, user_name, true AS loads
    FROM (SELECT DISTINCT system, user_name FROM found) AS accounts
    JOIN loaders ON lower(user_name) LIKE wildcards ESCAPE '\'
        AND coalesce(lower(loaders.system) = lower(accounts.system), true)
)
SELECT
    system, table_name, column_name,
    bool_or(sign = 'input' OR loads IS TRUE) AS entered,
    bool_or(sign = 'derived' AND loads IS NULL) AS derived,
    bool_or(sign IN ('resolved', 'constant')) AS resolved,
    bool_or(sign = 'constant') AS constant,
    bool_or(sign = 'table_only') AS table_only,
    max(gap) FILTER (loads IS NULL) AS gap
FROM found
LEFT JOIN loading USING (system, user_name)
GROUP BY system, table_name, column_name;

-- The state of each (system, table_name, column_name) row of a view or table, given by name.
CREATE MACRO internal.states_of(relation) AS TABLE
WITH signs AS MATERIALIZED (
    FROM internal.signs
), origins AS MATERIALIZED (
    SELECT DISTINCT system, table_name, column_name, true AS declared
    FROM internal.labels_of(relation)
    WHERE kind = 'origin'
), removals AS MATERIALIZED (
    SELECT DISTINCT system, table_name, column_name, true AS removed FROM internal.removals
), weighed AS (
    SELECT
        c.system, c.table_name, c.column_name,
        own_origin.declared IS TRUE OR table_origin.declared IS TRUE AS is_declared,
        own.entered IS TRUE OR shared.entered IS TRUE AS is_entered,
        coalesce(own.gap, shared.gap) AS found_gap,
        CASE
            WHEN is_declared THEN 'origin'
            WHEN NOT is_entered AND own.derived IS NOT TRUE AND own.resolved IS NOT TRUE THEN 'missing'
            WHEN found_gap IS NOT NULL THEN 'partial'
            WHEN is_entered AND own.derived IS NOT TRUE THEN 'origin'
            ELSE 'traced'
        END AS state,
        CASE
            WHEN own_removal.removed OR table_removal.removed THEN 'catalog_outdated'
            WHEN shared.table_only THEN 'table_only'
            ELSE 'no_writer'
        END AS why_unwritten,
        is_entered OR own.constant IS TRUE AS sourceless
    FROM query_table(relation) AS c
    LEFT JOIN signs AS own USING (system, table_name, column_name)
    LEFT JOIN (FROM signs WHERE column_name IS NULL) AS shared USING (system, table_name)
    LEFT JOIN origins AS own_origin USING (system, table_name, column_name)
    LEFT JOIN (FROM origins WHERE column_name IS NULL) AS table_origin USING (system, table_name)
    LEFT JOIN removals AS own_removal USING (system, table_name, column_name)
    LEFT JOIN (FROM removals WHERE column_name IS NULL) AS table_removal USING (system, table_name)
)
SELECT
    system, table_name, column_name, state,
    CASE WHEN state IN ('partial', 'missing') THEN coalesce(found_gap.reason, why_unwritten) END AS reason,
    CASE WHEN state IN ('partial', 'missing') THEN found_gap.detail END AS detail,
    CASE WHEN state IN ('partial', 'missing') THEN found_gap.query_id END AS query_id,
    sourceless  -- some writer gives it values that come from no other column
FROM weighed;

CREATE VIEW coverage AS
SELECT system, table_name, column_name, state, reason, remedy, detail, query_id
FROM internal.states_of('internal.listed_columns')
ANTI JOIN internal.development_copies USING (system, table_name)
LEFT JOIN internal.reasons USING (reason);
