-- Takes each `text` apart. A number gives `instant`. Anything else gives its `zone`, and the time on that
-- zone's clock under each order of day and month. All three are microseconds since 1970.
WITH tidied AS (
    SELECT place, regexp_replace(
        trim(regexp_replace(text, '[\s\x{a0}\x{202f}]{2,}|[\x{a0}\x{202f}]', ' ', 'g'), ' ''"='),
        '^((?:19|20)\d\d)([01]\d)([0-3]\d)T?([0-2]\d)([0-5]\d)([0-5]\d)', '\1-\2-\3 \4:\5:\6'
    ) AS text
    FROM texts
), numbered AS (
    SELECT *, CASE WHEN regexp_full_match(text, '\d{5}([.,]\d+)?|\d{9,19}([.,]\d+)?|\d[.,]\d+[eE]\+?\d\d?')
        THEN replace(text, ',', '.')::DOUBLE
    END AS number
    FROM tidied
), parts AS MATERIALIZED (
    SELECT place, number, unnest(regexp_extract(
        CASE WHEN number IS NULL THEN text END,
        '(?i)^(.{6,40}?)(?: ?(?:UTC|GMT|Z)|(?:T|,? at |,? (?:- )?|[_:-])'
            || '(\d\d?)[:.]([0-5]\d)(?:[:.]([0-6]\d)(?:[.,:](\d{1,6})\d*)?)? ?(?:([ap])\.? ?m\b\.?)?'
            || ' ?((?:UTC|GMT)? ?[+-]\d\d?(?::?\d\d)?|[a-z][a-z_/]*)?'
            || '( \d{4})?(?: ?[(\[].*[)\]]| [a-z]{3,5})?)?$',  -- Sat Mar 14 20:05:09 UTC 2026 has its year last
        ['day', 'hour', 'minute', 'second', 'fraction', 'half', 'zone', 'year']
    ))
    FROM numbered
), spellings AS (
    -- `Sat, March 14th, 2026` becomes `mar 14 2026`. A log has few days, so each is read once.
    SELECT day, year, trim(regexp_replace(regexp_replace(regexp_replace(
        lower(day || year), '\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(?:st|nd|rd|th)\b|\bof\b', '\1', 'g'),
        '([a-z]{3})[a-z]*', ' \1 '), '[ ,./-]+', ' ', 'g')) AS words
    FROM (SELECT DISTINCT day, year FROM parts)
), days AS (
    SELECT day, year,
        CASE WHEN regexp_matches(words, '^(?:0001|(?:1[7-9]|[2-9]\d)\d\d)( |\d{4}$)')
            THEN try_strptime(words, ['%Y %m %d', '%Y%m%d', '%Y %b %d'])
        END AS year_first,
        CASE WHEN regexp_matches(words, ' (0001|(1[7-9]|[2-9]\d)?\d\d)$') THEN words END AS year_last,
        coalesce(year_first, try_strptime(year_last, ['%d %b %y', '%d %b %Y', '%b %d %y', '%b %d %Y'])) AS plain,
        coalesce(plain, try_strptime(year_last, ['%d %m %y', '%d %m %Y'])) AS dmy,
        coalesce(plain, try_strptime(year_last, ['%m %d %y', '%m %d %Y'])) AS mdy
    FROM spellings
), clocks AS (
    SELECT *,
        ('0' || hour)::BIGINT AS shown,
        CASE WHEN half <> '' AND shown <= 12 THEN shown % 12 + 12 * (lower(half) = 'p')::INTEGER
             WHEN shown <= 23 THEN shown
        END * 3600 + ('0' || minute)::BIGINT * 60 + ('0' || second)::BIGINT AS seconds,
        seconds * 1000000 + rpad(fraction, 6, '0')::BIGINT AS clock
    FROM parts
)
SELECT
    -- The size tells the unit: for the years 1980 to 2128, no two units overlap.
    CASE
        WHEN number BETWEEN 29e3 AND 83e3 THEN ((number - 25569) * 86400e3)::BIGINT * 1e3  -- a spreadsheet's days
        WHEN number BETWEEN 3e8 AND 5e9 THEN number * 1e6
        WHEN number BETWEEN 3e11 AND 5e12 THEN number * 1e3
        WHEN number BETWEEN 3e14 AND 5e15 THEN number
        WHEN number BETWEEN 3e17 AND 5e18 THEN number * 1e-3
    END::BIGINT AS instant,
    epoch_us(dmy) + clock AS dmy,
    epoch_us(mdy) + clock AS mdy,
    zone,
    day || year AS day
FROM clocks LEFT JOIN days USING (day, year)
ORDER BY place
