-- Each column that a listing lacks, though an earlier and a later one of its table have it.
WITH numbered AS (
    SELECT table_name, observed_at, columns, row_number() OVER (PARTITION BY table_name ORDER BY observed_at) AS nth
    FROM {listings}
    WHERE table_name IN (SELECT table_name FROM {listings} GROUP BY table_name HAVING count(*) > 2)
), absences AS (
    SELECT table_name, name, nth, observed_at AS listed_again_at,
        lag(nth) OVER (PARTITION BY table_name, name ORDER BY nth) AS last_listed
    FROM (SELECT table_name, nth, observed_at, unnest(columns).name AS name FROM numbered)
    QUALIFY nth > last_listed + 1
)
SELECT numbered.table_name, observed_at, name, listed_again_at
FROM absences JOIN numbered
    ON numbered.table_name = absences.table_name AND numbered.nth > last_listed AND numbered.nth < absences.nth
