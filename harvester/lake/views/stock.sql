-- The lake's views, for stock DuckDB:  cd lake && duckdb -init lake.sql
-- It reads the newest snapshot. For an earlier one, first:  SET VARIABLE snapshot = 3;
-- For the warehouse as it was, at any point:  SET VARIABLE as_of = '2026-11-25 12:00+00';
-- The schemas `store` and `internal` are private, and change between releases.

SET VARIABLE lake_manifest = (
    SELECT 'snapshots/' || coalesce(
        getvariable('snapshot')::BIGINT,
        max(try_cast(regexp_extract(file, '[/\\](\d+)(\.json)?$', 1) AS BIGINT))
    ) || '.json'
    FROM glob(['snapshots/*.json', 'receipts/*'])
);

SET VARIABLE lake_format = (
    SELECT (content ->> 'format_version')::INTEGER FROM read_text(getvariable('lake_manifest'))
);

SET VARIABLE lake_files = (
    SELECT CASE
        WHEN getvariable('lake_format') > $format THEN error('This lake has a newer format.')
        ELSE from_json(content -> 'files', '[{"table": "VARCHAR", "path": "VARCHAR"}]')
    END
    FROM read_text(getvariable('lake_manifest'))
);

SET VARIABLE lake_files = CASE
    WHEN getvariable('lake_files') IS NOT NULL THEN getvariable('lake_files')
    ELSE error('Cannot read ' || coalesce(getvariable('lake_manifest'), 'snapshots/') || ' in this folder.')
END;

CREATE SCHEMA store;

CREATE MACRO as_of() AS coalesce(getvariable('as_of')::TIMESTAMPTZ, 'infinity');

-- The query for a table's files, or `no_rows` if it has none. It is null if the manifest was not read.
CREATE MACRO store.files_of(name, options, no_rows) AS CASE WHEN getvariable('lake_files') IS NOT NULL THEN coalesce(
    'FROM read_parquet([''' || nullif(array_to_string(
        [file['path'] FOR file IN getvariable('lake_files') IF file['table'] = name], ''', '''
    ), '') || '''], ' || options || ')',
    no_rows
) END;
