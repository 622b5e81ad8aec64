-- name: tags
-- Tools put their comment first or last. The same words elsewhere may be inside a string.
WITH ends AS (
    SELECT place, concat(
        regexp_extract(text, '^(?:\s*(?:/\*(?:[^*]|\*+[^*/])*\*+/|--[^\n]*))+'), chr(10),
        -- A path in a string may hold the start of a comment, so only one of JSON may hold another.
        regexp_extract(text,
            '(?:(?:/\*(?:\s*\{(?:[^*]|\*+[^*/])*|(?:[^*/]|\*+[^*/]|/+[^*/])*/*)\*+/|[\s;]--[^\n]*)[\s;]*)+$')
    ) AS comments
    FROM shaping_rows WHERE contains(text, '/*') OR contains(text, '--')
)
SELECT place, unnest(regexp_extract_all(comments, '/\*(?:[^*]|\*+[^*/])*\*+/|--[^\n]*')) AS tag
FROM ends WHERE regexp_matches(comments, '\w=|"\s*:|Metabase::')
UNION ALL
SELECT place, tag FROM shaping_rows WHERE contains(tag, '=') OR contains(tag, '{');

-- name: callers
-- Only what is wholly JSON or pairs is read, and only its top level: prose and SQL hold values under such words too.
WITH tags AS (
    SELECT list(place) AS places, if(
        starts_with(tag, '['),  -- labels, as a list of keys and values
        regexp_replace(tag, '\W*key\W+([\w-]+)\W+value["'']: ?["'']([^"'']*)["'']\}\]?', '\1="\2",', 'g'),
        tag
    ) AS written
    FROM shaping_tags GROUP BY tag
),
bodies AS MATERIALIZED (
    SELECT row_number() OVER () AS id, places, written LIKE '/*%' AS is_block,
        trim(if(body LIKE '/*%*/', body[3:-3], body), e' \t\r\n') AS inside
    FROM (SELECT *, ltrim(trim(written, e' \t\r\n;'), '- ') AS body FROM tags)
),
forms AS MATERIALIZED (
    SELECT *, lower(regexp_extract(inside, $leads)) AS lead FROM bodies
),
documents AS (
    SELECT id, CASE
        WHEN ends_with(lead, 'origins') THEN regexp_extract(replace(inside, '\"', '"'), '\{[^{}]*\}')
        WHEN lead <> '' THEN regexp_extract(inside, '(?s)\{.*\}')
        WHEN starts_with(inside, '{') THEN inside
    END AS document
    FROM forms
),
pairs AS (
    SELECT id, split_part(pair, '=', 1) AS key, pair[len(key) + 2:] AS given
    FROM (
        SELECT id, unnest(regexp_extract_all(inside, $pair)) AS pair
        FROM (
            SELECT id, if(contains(lead, 'metabase'), replace(split_part(inside, 'Metabase:: ', -1), ': ', '='), inside) AS inside
            FROM forms
        )
        WHERE regexp_full_match(inside, concat('(?:', $pair, '[\s,;&|]*)+'))
    )
),
entries AS (
    SELECT id, unnest(map_entries(try_cast(try_cast(document AS JSON) AS MAP(VARCHAR, VARCHAR))), recursive := true)
    FROM documents WHERE document <> ''
    UNION ALL
    -- In single quotes it is sqlcommenter's, and escaped as in a URL.
    SELECT id, key, if(given LIKE '''%', coalesce(try(url_decode(given[2:-2])), given[2:-2]), trim(given, '"')) FROM pairs
),
known AS (
    SELECT id, field, rank, value
    FROM entries JOIN shaping_keys ON name = replace(replace(replace(lower(key), '_', ''), '-', ''), '.', '')
    WHERE len(value) <= 200 AND regexp_full_match(value, '[^{\[\p{Cc}]\P{Cc}*')
    UNION ALL
    SELECT id, 'application', 1000000, application FROM forms, shaping_leads WHERE contains(lead, lower(application))
    UNION ALL
    -- A project's own template for dbt's comment may nest these, or give no valid JSON.
    SELECT id, unnest(['writer', 'run_id', 'dbt_target']), 0, nullif(split_part(unnest([
        regexp_extract(inside, '"node_id"\s*:\s*"[^"\\]+"'),
        regexp_extract(inside, '"invocation_id"\s*:\s*"[\w-]+"'),
        regexp_extract(inside, '"target_name"\s*:\s*"[\w.-]+"')
    ]), '"', 4), '')
    -- A hook's has a connection's name in place of a node.
    FROM forms WHERE is_block AND (inside LIKE '{%"node_id"%' OR inside LIKE '{%"target_name"%"connection_name"%')
)
SELECT [place] AS places, {fields}
FROM (SELECT unnest(places) AS place, field, rank, value FROM known JOIN forms USING (id) WHERE value IS NOT NULL)
GROUP BY place;
