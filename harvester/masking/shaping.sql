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
CREATE OR REPLACE TEMP TABLE shaping_forms AS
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

-- name: skeleton_ids
SELECT DISTINCT skeleton_id FROM shaping_forms ORDER BY ALL;

-- name: stored_plans
SELECT skeleton_id, body FROM {known} WHERE skeleton_id IN (SELECT skeleton_id FROM shaping_wanted);

-- name: skeletons
SELECT DISTINCT ON (skeleton_id) skeleton_id, skeleton, written, failed
FROM shaping_forms SEMI JOIN shaping_wanted USING (skeleton_id)
ORDER BY skeleton_id;

-- name: unplanned_places
SELECT unnest(places) AS place FROM shaping_forms ANTI JOIN shaping_plans USING (skeleton_id) ORDER BY ALL;

-- name: planned_forms
-- A generated part becomes a marker if it is in a table's name, and is otherwise found only in qualifiers,
-- spelt the same. `spelling` is what the template gets for each part.
CREATE OR REPLACE TEMP TABLE shaping_planned AS
WITH placed AS (
    SELECT
        skeleton_id, places, slots, parts,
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
    FROM shaping_forms JOIN shaping_plans USING (skeleton_id)
    WHERE len(parts) <= $most_parts
), named AS (
    SELECT
        *,
        list_filter(
            in_tables, lambda part, n: list_position(in_tables, part) = n AND NOT list_contains(fixed, lower(part))
        ) AS names
    FROM placed
)
SELECT
    skeleton_id, places, slots,
    CASE WHEN len(names) > 0 THEN names END AS names,
    list_transform(parts, lambda part: coalesce('__Gen' || list_position(names, part) || '__', part)) AS spelling
FROM named
UNION ALL
SELECT skeleton_id, places, slots, NULL, parts
FROM shaping_forms JOIN shaping_plans USING (skeleton_id)
WHERE parts IS NULL OR len(parts) > $most_parts;

-- name: names
SELECT places, names FROM shaping_planned WHERE names IS NOT NULL;

-- name: variants
-- Rows of one variant have one shape. Only the slots whose values matter are read from the text.
WITH variants AS (
    SELECT
        skeleton_id,
        CASE WHEN slots IS NOT NULL
            THEN list_select(coalesce(literals, regexp_extract_all(text, $pattern)), slots)
        END AS slot_values,
        spelling, database, schema, destination, disposition, hints, problem,
        list(place) AS places
    FROM shaping_rows
    JOIN (SELECT unnest(places) AS place, skeleton_id, slots, spelling FROM shaping_planned) USING (place)
    GROUP BY ALL
)
SELECT
    md5(to_json((skeleton_id, slot_values, spelling, database, schema, destination, disposition, hints, problem)))
        AS variant_id,
    *
FROM variants
ORDER BY list_min(places);

-- name: marks
-- A mark is the key's id, 16 keyed bits of the strings in a write's filters and joins, and 16 of the numbers.
-- They are apart so that a batch's number hides no change of a string.
WITH wanted AS (
    SELECT unnest(places) AS place, filters, value_rows
    FROM shaping_forms JOIN shaping_plans USING (skeleton_id)
    WHERE filters IS NOT NULL OR value_rows IS NOT NULL
), texts AS (
    SELECT if(filters IS NULL, NULL, text) AS text, literals, filters, value_rows, list(place) AS places
    FROM wanted JOIN shaping_rows USING (place)
    GROUP BY ALL
), found AS MATERIALIZED (
    SELECT places, value_rows, list_sort(list_filter(
        list_select(coalesce(literals, regexp_extract_all(text, $pattern)), filters),
        lambda value: NOT regexp_matches(value, $moment)
    )) AS constants
    FROM texts
)
SELECT places, value_rows, CASE WHEN len(constants) > 0 THEN ($key_id::BIGINT << 32) + ('0x'
    || md5(concat($key::VARCHAR, [value FOR value IN constants IF value[-1] IN ('''', '"', '$')]::VARCHAR))[:4]
    || md5(concat([value FOR value IN constants IF value[-1] NOT IN ('''', '"', '$')]::VARCHAR, $key::VARCHAR))[:4]
)::BIGINT END AS filter_mark
FROM found;
