-- Each table that a dbt node builds, by the log or by a manifest, with the signs that it is production's.
CREATE VIEW internal.dbt_builds AS
WITH writes AS (
    SELECT system, o.writer, unnest(targets) AS table_name, effective_at, origin, user_name, lower(dbt_target) AS target
    FROM store.outcomes AS o
    JOIN (FROM store.runs WHERE writer IS NOT NULL) USING (system, query_id, effective_at)
    WHERE regexp_matches(o.writer, '^(model|snapshot|seed|test)\.') AND outcome NOT IN ('failed', 'rolled_back')
        AND effective_at <= as_of()
), hours AS (
    -- A schedule builds a table at the same hour on many days.
    SELECT
        system, writer, table_name, origin = 'declared' AS declared, [user_name, target] AS builder,
        epoch_us(effective_at) // 3600000000 % 24 AS hour,
        count(DISTINCT epoch_us(effective_at) // 86400000000) FILTER (origin = 'log') AS days,
        min(effective_at) AS first_at, max(effective_at) AS last_at
    FROM writes
    GROUP BY ALL
), builders AS (
    SELECT *, max(days) OVER (PARTITION BY system, builder) AS builder_days,
        max(last_at) FILTER (NOT declared) OVER (PARTITION BY system, builder) AS builder_last_at,
        declared AND last_at = max(last_at) OVER (PARTITION BY system, writer, declared) AS in_manifest
    FROM hours
)
SELECT
    system, writer, table_name,
    arg_max(builder, (days, last_at)) FILTER (NOT declared) AS builder,  -- its usual user and target
    max(days) AS days, max(builder_days) AS builder_days, bool_or(in_manifest) AS in_manifest,
    bool_or(regexp_matches(builder[2], '(^|[^a-z])(prod|production|prd|live)([^a-z]|$)')
        AND NOT regexp_matches(builder[2], '(^|[^a-z])(pre|non|ci|dev)([^a-z]|$)')) IS TRUE AS says_production,
    min(first_at) AS first_at, max(last_at) AS last_at, max(builder_last_at) AS builder_last_at
FROM builders
GROUP BY system, writer, table_name;

-- A table is a copy only beside another of the same node that is production's. Where signs disagree, neither is.
CREATE VIEW internal.development_copies AS
WITH built AS MATERIALIZED (
    SELECT *, internal.last_part(internal.dotted(table_name)) AS name, NULL::VARCHAR AS column_name
    FROM internal.dbt_builds
    QUALIFY count(*) OVER (PARTITION BY system, writer) > 1
), signs AS MATERIALIZED (
    SELECT *, (system, table_name) IN (
        SELECT (system, table_name) FROM internal.labels_of('built') WHERE kind = 'production'
    ) AS configured
    FROM built
), pairs AS (
    SELECT
        system, copy.table_name, original.table_name AS copy_of, original.last_at,
        copy.builder IS NOT DISTINCT FROM original.builder AS same_builder,
        if(same_builder, original.days, original.builder_days) AS its_days,
        if(same_builder, copy.days, copy.builder_days) AS own_days,
        coalesce(regexp_matches(
            copy.builder[2], '(^|[^a-z])(dev[a-z]*|default|local|sandbox|ci|pr|test|qa|uat|staging)([^a-z]|$)'
        ), false) AS may_be_development,
        its_days >= 3 AND its_days >= 2 * own_days AS is_outdone,
        own_days >= 3 AND own_days >= 2 * its_days AS outdoes,
        -- Nearly every day since it began. A person may keep that up for a working week.
        copy.days >= if(may_be_development, 6, 3)
            AND copy.days > 0.8 * (date_diff('day', copy.first_at, copy.last_at) + 1) AS is_scheduled,
        -- dbt Cloud calls every target `default`. Another such name beside `prod` means what it says.
        original.says_production AND may_be_development AND copy.builder[2] <> 'default' AS is_named_copy,
        CASE
            WHEN original.configured THEN true
            WHEN copy.says_production THEN false
            -- A model that moved leaves its old table behind.
            WHEN same_builder AND copy.last_at < original.first_at AND (copy.days >= 3 OR copy.builder IS NULL) THEN false
            -- Production itself may have moved, to another runner.
            WHEN own_days >= 3 AND copy.last_at > original.builder_last_at + INTERVAL 2 DAYS
                AND (is_scheduled OR copy.in_manifest) AND NOT is_named_copy THEN false
            WHEN is_outdone AND NOT (copy.in_manifest OR is_scheduled) THEN true
            -- One project may run for several regions or customers.
            WHEN copy.days >= 3 AND NOT may_be_development THEN false
            WHEN original.says_production THEN NOT (outdoes AND (copy.in_manifest OR is_scheduled AND NOT is_named_copy))
            ELSE original.in_manifest AND copy.builder IS NOT NULL AND NOT outdoes
        END AS is_copy
    FROM signs AS copy JOIN signs AS original USING (system, writer)
    -- A hook's table has another name. CI may add to a model's.
    WHERE copy.table_name <> original.table_name AND NOT copy.configured AND (copy.name = original.name
        OR NOT same_builder AND contains(copy.name, original.name))
), copies AS MATERIALIZED (
    FROM pairs WHERE is_copy
)
SELECT system, table_name, arg_max(copy_of, (last_at, copy_of)) AS copy_of
FROM copies
WHERE (system, copy_of) NOT IN (SELECT (system, table_name) FROM copies)
GROUP BY system, table_name;

-- Those, and the models that are not merged yet: they have no original, but lie among one builder's copies.
CREATE VIEW internal.development_tables AS
WITH built AS MATERIALIZED (
    FROM internal.dbt_builds LEFT JOIN internal.development_copies USING (system, table_name)
), developers AS (
    SELECT system, builder FROM built WHERE copy_of IS NOT NULL AND builder IS NOT NULL
    EXCEPT
    SELECT system, builder FROM built WHERE says_production OR in_manifest
        OR (system, table_name) IN (SELECT (system, copy_of) FROM built WHERE copy_of IS NOT NULL)
), homes AS (
    SELECT system, builder, regexp_replace(table_name, '\.[^.]*$', '') AS home
    FROM built SEMI JOIN developers USING (system, builder)
    GROUP BY ALL
    HAVING count(copy_of) > 0
)
SELECT DISTINCT system, table_name FROM built
WHERE copy_of IS NOT NULL
    OR (system, builder, regexp_replace(table_name, '\.[^.]*$', '')) IN (SELECT (system, builder, home) FROM homes);

-- With names as the lake spells them, where it knows them.
CREATE VIEW internal.test_results AS
WITH spellings AS (
    SELECT system, table_name, unnest(list_append(columns, NULL)) AS column_name FROM store.lives WHERE scratch IS NOT TRUE
    UNION
    SELECT system, table_name, unnest(columns).name FROM store.listings
)
SELECT
    r.system, test, coalesce(t.name, r.table_name) AS table_name, coalesce(c.name, r.column_name) AS column_name,
    status, failures, ran_at
FROM store.test_results AS r
LEFT JOIN (SELECT system, lower(table_name) AS key, max(table_name) AS name FROM spellings GROUP BY ALL) AS t
    ON t.system = r.system AND t.key = lower(r.table_name)
LEFT JOIN (SELECT system, table_name, lower(column_name) AS key, max(column_name) AS name FROM spellings GROUP BY ALL) AS c
    ON c.system = r.system AND c.table_name = t.name AND c.key = lower(r.column_name)
WHERE ran_at <= as_of();
