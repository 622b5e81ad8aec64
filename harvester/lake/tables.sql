-- The Parquet tables of the lake. They are private: users read the views.
-- A new table, or a new column that is null in older rows, needs only its line here. Any other change needs
-- a new format: see `upgrade` in tables.py, and "Growing" in docs/lake.md.
-- Times are UTC. A lifetime is [valid_from, valid_to), and valid_to is null while it lasts.

-- Facts: what the sources said. Everything else can be made again from these.

CREATE TABLE runs (
    system VARCHAR,
    query_id VARCHAR,
    effective_at TIMESTAMPTZ,  -- when it ended; else started; else was harvested
    position BIGINT,           -- its place in the log, for equal times
    started_at TIMESTAMPTZ,
    origin VARCHAR,            -- log, untimed (a log with no times), script, declared (dbt), catalog (a definition)
    user_name VARCHAR,
    session_id VARCHAR,
    transaction_id VARCHAR,
    parent_id VARCHAR,
    status VARCHAR,            -- success, failed, rolled_back
    error VARCHAR,
    rows_written BIGINT,
    writer VARCHAR,
    run_id VARCHAR,
    dbt_target VARCHAR,        -- the `target_name` in dbt's query comment
    role_name VARCHAR,
    application VARCHAR,       -- this and the next four are the caller: see masking/callers.py
    workbook VARCHAR,
    dashboard VARCHAR,
    chart VARCHAR,
    person VARCHAR,
    shape_id VARCHAR,
    record_id VARCHAR,         -- empty where there is none
    names VARCHAR[],           -- the generated parts of names, for the template's markers; null if none
    bytes_scanned BIGINT,
    bytes_billed BIGINT,
    credits DOUBLE,
    text_mark BIGINT,          -- where the log gave no id: the key's id, then 16 keyed bits of the text
    filter_mark BIGINT,        -- of a write: a digest of the constants in its filters. See masking/shaping.sql.
    value_rows BIGINT          -- in its VALUES, if there are several
);

-- Figures that come apart from their queries, as in records.COSTS. Of a query's hour, the highest counts.
CREATE TABLE costs (system VARCHAR, query_id VARCHAR, effective_at TIMESTAMPTZ, hour TIMESTAMPTZ, credits DOUBLE);

CREATE TABLE shapes (
    shape_id VARCHAR,
    role VARCHAR,              -- read, write, session, transaction, chatter
    dialect VARCHAR,
    database VARCHAR,
    schema VARCHAR,
    destination VARCHAR,
    disposition VARCHAR,
    hints VARCHAR[],
    problem VARCHAR,
    template VARCHAR
);

CREATE TABLE records (record_id VARCHAR, record VARCHAR);

-- A row each time that a catalog lists a table differently. A table's first row also stands for all
-- earlier time, unless `appeared`: an earlier complete catalog lacked it.
CREATE TABLE listings (
    system VARCHAR,
    table_name VARCHAR,
    observed_at TIMESTAMPTZ,
    read_at TIMESTAMPTZ,       -- later than observed_at where the catalog lags
    dated BOOLEAN,             -- false for a file: observed_at is only when it was harvested
    described BOOLEAN,         -- from dbt's catalog: observed_at is when that was written
    appeared BOOLEAN,
    dropped BOOLEAN,
    kind VARCHAR,
    owner VARCHAR,
    tags VARCHAR[],
    columns STRUCT(name VARCHAR, data_type VARCHAR, tags VARCHAR[])[],
    definition_id VARCHAR,     -- the shape of its definition
    descriptions STRUCT(column_name VARCHAR, description VARCHAR)[],  -- the table's own has no column_name
    field_tags STRUCT(column_name VARCHAR, field VARCHAR, tag VARCHAR)[]
);

-- A row each time that a catalog gives other figures.
CREATE TABLE table_stats (
    system VARCHAR, table_name VARCHAR, observed_at TIMESTAMPTZ, row_count BIGINT, last_altered TIMESTAMPTZ,
    size_bytes BIGINT
);

-- What the warehouse says happened to a table, as in records.TALLIES, and each rise in an exact row count.
CREATE TABLE tallies (
    system VARCHAR,
    table_name VARCHAR,
    started_at TIMESTAMPTZ,
    ended_at TIMESTAMPTZ,
    kind VARCHAR,
    writer VARCHAR,
    source VARCHAR,
    waits BOOLEAN              -- the log may not have reached its time yet
);

-- Transactions that a warehouse says were rolled back, apart from their queries.
CREATE TABLE rollbacks (system VARCHAR, transaction_id VARCHAR, started_at TIMESTAMPTZ);

-- Where a source says that a table or a stage keeps its files. The log's own DDL is in `lives`.
CREATE TABLE locations (
    system VARCHAR, table_name VARCHAR, location VARCHAR, first_seen TIMESTAMPTZ, last_seen TIMESTAMPTZ
);

-- As in records.TEST_RESULTS.
CREATE TABLE test_results (
    system VARCHAR, test VARCHAR, table_name VARCHAR, column_name VARCHAR, status VARCHAR, failures BIGINT,
    ran_at TIMESTAMPTZ
);

-- A row for each version of an input with no times.
CREATE TABLE documents (
    system VARCHAR, name VARCHAR, effective_at TIMESTAMPTZ, digest VARCHAR, writers VARCHAR[]
);

-- `origin` is config, or the name of the document that gave the label. See records.Label.
CREATE TABLE labels (origin VARCHAR, kind VARCHAR, system VARCHAR, pattern VARCHAR, value VARCHAR);

-- Gaps in a source as a whole, as of its last pull.
CREATE TABLE source_gaps (
    source VARCHAR, system VARCHAR, table_name VARCHAR, reason VARCHAR, detail VARCHAR, valid_from TIMESTAMPTZ
);

-- Declared lineage, as in records.DECLARED_EDGES, with names as they were given. A document has a set of
-- rows for each version; events have no `document`. `home` is the system that the input was harvested into.
CREATE TABLE declarations (
    document VARCHAR,
    home VARCHAR,
    writer VARCHAR,
    run_id VARCHAR,
    effective_at TIMESTAMPTZ,
    status VARCHAR,
    replaces BOOLEAN,
    source_system VARCHAR,
    source_table VARCHAR,
    source_column VARCHAR,
    target_system VARCHAR,
    target_table VARCHAR,
    target_column VARCHAR,
    kind VARCHAR,
    transform VARCHAR,
    expression VARCHAR,
    line INTEGER,
    target_line INTEGER
);

-- The latest version of each BI project, masked. `writer` is its tool and name, as on its edges.
CREATE TABLE projects (
    writer VARCHAR,
    input VARCHAR,             -- the path that held it
    effective_at TIMESTAMPTZ,
    body VARCHAR,              -- a records.Project as JSON; null once it has ended
    stamp VARCHAR              -- a digest of all that it was last resolved against
);

-- How the digests of constants are shown: see harvest/digests.py. `mark` is the key's mark of a plain digest,
-- or with no `key_id` that digest itself. A row with a `form` is for all the digests of one text.
CREATE TABLE digests (key_id INTEGER, form VARCHAR, mark VARCHAR, shown VARCHAR);

-- What `harvester forget` has removed, a row for each spelling: see harvest/forgotten.py.
CREATE TABLE forgotten (
    place INTEGER,             -- they are replaced in this order
    stand_in VARCHAR,
    length INTEGER,
    whole BOOLEAN,             -- it is not looked for inside longer words
    sketch VARCHAR,
    salt VARCHAR,
    digest VARCHAR
);

-- Lineage: the result of the replay.

-- `engine` is the code that last replayed it: see harvest/engine_key.py.
CREATE TABLE systems (system VARCHAR, dialect VARCHAR, log_from TIMESTAMPTZ, log_to TIMESTAMPTZ, engine VARCHAR);

-- Lifetimes, sorted by target_table. `system` is the replay that made the row: the target's system, or
-- '(declared)'. Kinds `constant` and `input` have no source and serve completeness alone.
-- The last run of a current edge is in `activity`, so that a rerun leaves this table's files as they are.
CREATE TABLE edges (
    system VARCHAR,
    source_system VARCHAR,
    source_table VARCHAR,
    source_column VARCHAR,
    target_system VARCHAR,
    target_table VARCHAR,
    target_column VARCHAR,
    kind VARCHAR,
    transform VARCHAR,
    expression VARCHAR,
    evidence VARCHAR,
    keeps_fields BOOLEAN,      -- these two are as in lineage.model.Edge
    fields STRUCT(
        source_field VARCHAR, target_field VARCHAR, transform VARCHAR, expression VARCHAR,
        keeps_fields BOOLEAN, except_fields VARCHAR[], activity_id VARCHAR, first_seen TIMESTAMPTZ
    )[],
    lasting BOOLEAN,           -- never stale: from a definition, or an input with no times
    first_seen TIMESTAMPTZ,    -- survives a rename, or a change of expression
    valid_from TIMESTAMPTZ,
    valid_to TIMESTAMPTZ,
    opened_by VARCHAR,         -- query ids
    closed_by VARCHAR,
    activity_id VARCHAR,       -- null where the next four are set
    last_seen TIMESTAMPTZ,
    query_id VARCHAR,
    user_name VARCHAR,
    writer VARCHAR
);

CREATE TABLE activity (
    system VARCHAR, activity_id VARCHAR, last_seen TIMESTAMPTZ, query_id VARCHAR, user_name VARCHAR, writer VARCHAR,
    table_name VARCHAR
);

-- Each pair of tables that ever had an edge, sorted by source_table: the index for walking downstream.
CREATE TABLE links (
    system VARCHAR, source_system VARCHAR, source_table VARCHAR, target_system VARCHAR, target_table VARCHAR
);

-- Gaps in writes. The table has this name in format 1, and only a new format can rename it.
CREATE TABLE doubts (
    system VARCHAR,
    table_name VARCHAR,        -- null if not even the target is known
    column_name VARCHAR,       -- null for all columns
    reason VARCHAR,
    detail VARCHAR,
    sources VARCHAR[],         -- the tables that the missing edges could come from; null for any
    lasting BOOLEAN,
    valid_from TIMESTAMPTZ,
    valid_to TIMESTAMPTZ,
    last_seen TIMESTAMPTZ,
    query_id VARCHAR,
    user_name VARCHAR,
    writer VARCHAR
);

-- The lifetimes of the nodes of BI projects, and with a column_name of their fields and charts.
CREATE TABLE nodes (
    system VARCHAR, table_name VARCHAR, column_name VARCHAR, kind VARCHAR, title VARCHAR, owner VARCHAR, url VARCHAR,
    state VARCHAR,             -- traced, partial, missing
    writer VARCHAR, valid_from TIMESTAMPTZ, valid_to TIMESTAMPTZ
);

-- Schema changes of tables that are shown. A drop that is rebuilt within an hour leaves only the difference.
CREATE TABLE changes (
    system VARCHAR,
    table_name VARCHAR,
    column_name VARCHAR,
    change VARCHAR,            -- table_dropped, table_renamed, column_added, column_dropped, column_renamed,
                               -- type_changed, view_redefined
    before VARCHAR,            -- the old name or type
    after VARCHAR,             -- the new one
    changed_at TIMESTAMPTZ,
    undone_at TIMESTAMPTZ,     -- when a name that was dropped or renamed came back
    query_id VARCHAR,          -- null if only a catalog showed it
    user_name VARCHAR
);

-- The lifetimes of tables that the log or a catalog shows being made. Temporary tables are left out.
CREATE TABLE lives (
    system VARCHAR, table_name VARCHAR, kind VARCHAR, scratch BOOLEAN, valid_from TIMESTAMPTZ, valid_to TIMESTAMPTZ,
    columns VARCHAR[],         -- its latest
    location VARCHAR           -- where it keeps its files. A stage has a life only while it has one.
);

-- The lifetime of each version of a routine, with what its body reads and writes, through its calls too.
CREATE TABLE routines (
    system VARCHAR,
    routine_name VARCHAR,
    signature VARCHAR,         -- its parameters
    kind VARCHAR,              -- procedure, function, table_function, trigger, rule, task
    table_name VARCHAR,        -- of a trigger or a rule
    is_readable BOOLEAN,
    reading_id VARCHAR,
    writes VARCHAR[],
    query_id VARCHAR,          -- that defined it
    valid_from TIMESTAMPTZ,
    valid_to TIMESTAMPTZ,
    last_run TIMESTAMPTZ       -- in a log
);

-- A row for each run that was replayed on its own: writes, DDL, and the reads of their sessions.
CREATE TABLE outcomes (
    system VARCHAR,
    query_id VARCHAR,
    effective_at TIMESTAMPTZ,
    outcome VARCHAR,           -- lineage, read, none, failed, rolled_back, not_understood
    targets VARCHAR[],         -- the shown tables that it wrote, or that it failed to write
    writer VARCHAR,
    reading_id VARCHAR
);

-- What all other runs of a shape read, from effective_at up to valid_to. A span stays within one UTC day.
CREATE TABLE read_spans (
    system VARCHAR,
    shape_id VARCHAR,
    record_id VARCHAR,
    effective_at TIMESTAMPTZ,
    valid_to TIMESTAMPTZ,
    outcome VARCHAR,           -- read, none, not_understood
    reading_id VARCHAR
);

-- A set of columns read. A row with a reason is a gap in it.
CREATE TABLE readings (
    reading_id VARCHAR, table_name VARCHAR, column_name VARCHAR, reason VARCHAR, detail VARCHAR,
    fields VARCHAR[],          -- null where the whole column was read
    joined VARCHAR[][]         -- the table and column of each that it was joined to. Only a pair's first has it.
);

-- Each bulk load from values whose job had just read other tables.
CREATE TABLE fills (
    system VARCHAR, effective_at TIMESTAMPTZ, query_id VARCHAR, user_name VARCHAR, table_name VARCHAR, sources VARCHAR[]
);

-- Where retention has removed a system's older reads.
CREATE TABLE expiries (system VARCHAR, reads_before TIMESTAMPTZ);

-- A row for each snapshot that is kept.
CREATE TABLE commits (
    snapshot_id BIGINT, committed_at TIMESTAMPTZ, engine_version VARCHAR, counts MAP(VARCHAR, BIGINT)
);

-- Caches: each is good for one version of the engine, and may be lost.

CREATE TABLE skeletons (engine VARCHAR, skeleton_id VARCHAR, body BLOB);

CREATE TABLE analyses (engine VARCHAR, shape_id VARCHAR, body BLOB);

-- A row with no `part` for each checkpoint, and one for each of its entries: see replay/saved.py.
CREATE TABLE checkpoints (
    system VARCHAR,
    engine VARCHAR,
    effective_at TIMESTAMPTZ,
    is_whole BOOLEAN,          -- else it has only the entries that differ from the one before
    size BIGINT,
    part VARCHAR,
    name VARCHAR,
    body BLOB,                 -- null for an entry that is gone
    note BLOB
);
