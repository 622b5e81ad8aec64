-- `shaping_rows` is a batch. Where RE2 cannot read a row, `lexed` and `literals` hold Python's reading.

-- name: failed_texts
-- One query may come in parts, of which only one says that it failed.
SELECT [place] AS places, true AS failed
FROM shaping_rows AS part
WHERE regexp_matches(text, '["`\[]') AND (status = 'failed' OR EXISTS (
    FROM shaping_rows AS other
    WHERE other.status = 'failed' AND other.query_id = part.query_id AND coalesce(other.text, '') IN ('', part.text)
));

-- name: forms
-- A form is a skeleton with the generated parts of its names still in it.
WITH forms AS (
    SELECT
        coalesce(lexed, regexp_replace(text, $pattern, $rewrite, 'g')) AS form,
        destination IS NOT NULL AS written,
        failed,
        list(place) AS places
    FROM shaping_rows
    GROUP BY ALL
), skeletons AS (
    SELECT *, regexp_replace(form, $generated, '\1\2' || chr(6), 'g') AS skeleton FROM forms
)
SELECT
    left(md5(concat($salt, written::INTEGER, failed::INTEGER, skeleton)), 20) AS skeleton_id,
    skeleton,
    written,
    failed,
    places,
    CASE WHEN strlen(skeleton) < strlen(form)
        THEN list_transform(regexp_extract_all(form, $generated), lambda part: part[2:])
    END AS parts
FROM skeletons;

-- name: stored_plans
SELECT skeleton_id, body FROM {known} WHERE skeleton_id IN (SELECT unnest(string_split(?, ',')));

-- name: spellings
-- A generated part becomes a marker if it is in a table's name, and is otherwise found only in qualifiers,
-- spelt the same. `spelling` is what the template gets for each part.
WITH few AS (
    SELECT parts AS given, CASE WHEN len(parts) <= $most_parts THEN parts END AS parts, generated FROM shaping_forms
), placed AS (
    SELECT
        given, parts,
        list_filter(parts, lambda part, n: generated[n] = 't') AS in_tables,
        list_transform(
            list_filter(
                parts,
                lambda part, n: generated[n] = 'x' OR list_bool_or(
                    list_transform(parts, lambda other: other <> part AND lower(other) = lower(part))
                )
            ),
            lambda part: lower(part)
        ) AS fixed
    FROM few
), named AS (
    SELECT
        *,
        list_filter(
            in_tables, lambda part, n: list_position(in_tables, part) = n AND NOT list_contains(fixed, lower(part))
        ) AS names
    FROM placed
)
SELECT
    CASE WHEN len(names) > 0 THEN names END AS names,
    coalesce(
        list_transform(parts, lambda part: coalesce('__Gen' || list_position(names, part) || '__', part)), given
    ) AS spelling
FROM named;

-- name: slots
-- Only a text with slots whose values matter is read again.
-- A mark is the key's id, 16 keyed bits of the strings in a write's filters and joins, and 16 of the numbers.
-- They are apart so that a batch's number hides no change of a string.
WITH read AS (
    SELECT slots, filters,
        CASE WHEN coalesce(slots, filters) IS NOT NULL THEN coalesce(literals, regexp_extract_all(text, $pattern)) END AS every
    FROM shaping_rows
), found AS (
    SELECT list_select(every, slots) AS slot_values,
        list_sort(list_filter(list_select(every, filters), lambda value: NOT regexp_matches(value, $moment))) AS constants
    FROM read
)
SELECT slot_values, CASE WHEN len(constants) > 0 THEN ($key_id::BIGINT << 32) + ('0x'
    || md5(concat($key::VARCHAR, [value FOR value IN constants IF value[-1] IN ('''', '"', '$')]::VARCHAR))[:4]
    || md5(concat([value FOR value IN constants IF value[-1] NOT IN ('''', '"', '$')]::VARCHAR, $key::VARCHAR))[:4]
)::BIGINT END AS filter_mark
FROM found;

-- name: variants
-- Rows of one variant have one shape.
WITH variants AS (
    SELECT skeleton_id, slot_values, spelling, database, schema, destination, disposition, hints, problem,
        list(place) AS places
    FROM shaping_rows GROUP BY ALL
)
SELECT
    md5(to_json((skeleton_id, slot_values, spelling, database, schema, destination, disposition, hints, problem)))
        AS variant_id,
    *
FROM variants
ORDER BY list_min(places);
