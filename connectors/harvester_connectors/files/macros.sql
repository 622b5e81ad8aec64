-- A count as exports spell it: 1200, 1200.0, 1.2E+3, or 1,200 with any mark between thousands.
CREATE TEMP MACRO whole_number(value) AS try_cast(
    CASE WHEN regexp_full_match(value, '\d{1,3}([,.''’ \x{a0}\x{202f}]\d{3})+') THEN regexp_replace(value, '\D', '', 'g')
         ELSE regexp_replace(value, '[.,]0+$', '')
    END AS BIGINT
);

-- A figure of cost or size. What is not a number from 0 up is unknown. A decimal comma is read too.
CREATE TEMP MACRO byte_count(value) AS CASE WHEN whole_number(value) >= 0 THEN whole_number(value) END;
CREATE TEMP MACRO amount(value) AS list_filter([try_cast(replace(value, ',', '.') AS DOUBLE)], lambda n: n BETWEEN 0 AND 1e15)[1];

-- An id after pandas made it a float. One that a spreadsheet rounded to 4.7E+13 no longer tells rows apart.
CREATE TEMP MACRO identifier(value) AS CASE
    WHEN contains(value, '+') AND regexp_full_match(value, '\d([.,]\d{1,6})?[eE]\+\d\d') THEN NULL
    WHEN ends_with(value, '.0') THEN regexp_replace(value, '^(\d+)\.0$', '\1')
    ELSE value
END;

CREATE TEMP MACRO is_true(value) AS coalesce(lower(value) IN ('true', 't', 'yes', 'y', '1', '1.0'), false);

-- A status, given a column such as `success`. Only there are 1 and 0 plain: elsewhere 0 may be an exit code.
CREATE TEMP MACRO flagged_status(flag, status) AS CASE
    WHEN flag IS NULL OR is_true(flag) THEN status
    WHEN lower(flag) IN ('f', 'no', 'n', '0', '0.0') THEN 'false'
    ELSE flag
END;

-- success, failed, rolled_back, running, or unknown. With no status, an error means failure.
CREATE TEMP MACRO statement_status(status, error) AS CASE
    WHEN status IN ('SUCCESS', 'success') OR (status IS NULL AND error IS NULL) THEN 'success'
    WHEN regexp_matches(status, '(?i)roll(ed)?.?back') THEN 'rolled_back'
    WHEN regexp_matches(status, '(?i)^(success|succeeded|ok$|true$|commit)') THEN 'success'
    WHEN regexp_matches(
        status, '(?i)^false$|fail|^err|error|fatal|abort|cancel|kill|interrupt|exception|incident|timed?.?out'
             || '|denied|reject|unsucc'
    ) THEN 'failed'
    WHEN regexp_matches(
        status, '(?i)^(running|queued|pending|resuming|blocked|waiting|planning|compiling|start|active|executing'
             || '|in.?progress|submitted|dispatching|finishing|returning|querystart)'
    ) THEN 'running'
    WHEN error IS NOT NULL AND error NOT IN ('0', '00000', '{}', '-') AND lower(error) <> 'false' THEN 'failed'
    WHEN status IS NULL OR regexp_matches(status, '(?i)^(done|finish|complete|pass|executed|queryfinish)') THEN 'success'
    ELSE 'unknown'
END;
