-- Each case names its dialect, and lists all its edges into `z` as in `field_edges`: `target <- source`.
-- `~` marks an indirect edge, `=` one that keeps fields, and `!a` a field that it leaves out.
-- The table `t` has no known columns, unless a case says `table:`. The expectations are model-labelled.

-- bigquery: fields are picked from a stored struct
-- expect: a <- t.device.id =; b <- t.device.web.browser; <~ t.geo.country
CREATE TABLE z AS SELECT device.id AS a, lower(t.device.web.browser) AS b FROM t WHERE geo.country = 'x';

-- bigquery: a struct is built, also within another
-- expect: s.a <- t.x =; s.inner.b <- t.y; s.inner.c <- t.d.e =
CREATE TABLE z AS SELECT STRUCT(x AS a, STRUCT(y + 1 AS b, d.e AS c, 5 AS five) AS `inner`) AS s FROM t;

-- bigquery: fields pass a temporary table apart
-- expect: spot <- t.room =; whole.who <- t.guest =; whole.place <- t.room =
CREATE TEMP TABLE w AS SELECT STRUCT(guest AS who, room AS place, 1 AS one) AS stay FROM t;
CREATE TABLE z AS SELECT stay.place AS spot, stay AS whole, stay.one AS one FROM w;

-- bigquery: a copy of a part passes the rest of the path on, and a function does not
-- expect: a <- t.device.web.browser =; b <- t.device
CREATE TEMP TABLE w AS SELECT device.web AS web, f(device) AS made FROM t;
CREATE TABLE z AS SELECT web.browser AS a, made.browser AS b FROM w;

-- bigquery: a struct that the log built is spread with no catalog
-- expect: who <- t.guest =; place <- t.room =
CREATE TEMP TABLE w AS SELECT STRUCT(STRUCT(guest AS who, room AS place) AS stay) AS outer_ FROM t;
CREATE TEMP TABLE v AS SELECT outer_.stay FROM w;
CREATE TABLE z AS SELECT stay.* FROM v;

-- bigquery: UNNEST needs only the length of its array
-- expect: sku <- t.items.sku =; n <- t.items !*; <~ t.items !*
CREATE TABLE z AS SELECT i.sku, n FROM t, UNNEST(t.items) AS i WITH OFFSET AS n;

-- bigquery: a parameter is chosen by its key
-- expect: v <- t.params.value.int_value =; v <~ t.params.key
CREATE TABLE z AS SELECT (SELECT p.value.int_value FROM UNNEST(t.params) p WHERE p.key = 'k') AS v FROM t;

-- bigquery: an array of structs is collected, stored and opened
-- expect: b <- t.y =; <~ t.k
CREATE TEMP TABLE w AS SELECT ARRAY_AGG(STRUCT(x AS a, y AS b)) AS rows_ FROM t GROUP BY k;
CREATE TABLE z AS SELECT b FROM w, UNNEST(rows_);

-- bigquery: choices and aggregates that give one of their values keep fields
-- expect: a <- t.p.x =; a <- t.q.x =; a <~ t.c; b <- t.p.y =; c <- t.p; c <- t.p.y
CREATE TABLE z AS
SELECT IF(c, p, q).x AS a, ARRAY_AGG(p)[OFFSET(0)].y AS b, COALESCE(p, f(p)).y + p.y AS c FROM t;

-- bigquery: a union matches fields by position
-- expect: s.a <- t.x =; s.b <- t.y =; s.a <- t.y =; s.b <- t.x =
CREATE TABLE z AS SELECT STRUCT(x AS a, y AS b) AS s FROM t UNION ALL SELECT STRUCT(y AS b, x AS a) FROM t;

-- bigquery: stored structs whose names differ flow whole through a union
-- table: t p:STRUCT<a INT64, b INT64> q:STRUCT<b INT64, a INT64>
-- expect: a <- t.p; a <- t.q
CREATE TABLE z AS SELECT s.a FROM (SELECT p AS s FROM t UNION ALL SELECT q FROM t);

-- bigquery: an INSERT names fields by the declared type
-- table: z s:STRUCT<a INT64, n STRUCT<b INT64>>
-- expect: s.a <- t.x =; s.n.b <- t.y =
INSERT INTO z (s) SELECT STRUCT(x AS n, STRUCT(y AS other) AS a) FROM t;

-- bigquery: fields with no names flow into the whole column
-- expect: s <- t.x; s <- t.y
INSERT INTO z (s) SELECT (x + 1, y + 1) FROM t;

-- bigquery: a field that no writer names may be any
-- expect: a <- t.x; a <- t.y
CREATE TEMP TABLE w AS SELECT STRUCT(x AS p, y AS q) AS s FROM t;
CREATE TABLE z AS SELECT s.other AS a FROM w;

-- bigquery: an UPDATE sets one field
-- expect: s.a.b <- t.x =; <~ t.k
UPDATE z SET s.a.b = t.x FROM t WHERE t.k = 1;

-- bigquery: a struct is passed on but for one field
-- expect: a <- t.s.a =; b <- t.x =
CREATE TEMP TABLE w AS SELECT (SELECT AS STRUCT s.* REPLACE (x AS b)) AS s FROM t;
CREATE TABLE z AS SELECT s.a, s.b FROM w;

-- bigquery: a variable's fields go by its declared type
-- expect: a <- t.x =; p <- t.x =; e <- t.y =
DECLARE v STRUCT<a INT64, b INT64>;
DECLARE u STRUCT<p INT64, q INT64> DEFAULT (SELECT (x, y) FROM t);
DECLARE l ARRAY<STRUCT<d INT64, e INT64>>;
SET v = (SELECT AS STRUCT x AS b, y AS a FROM t);
SET l = ARRAY(SELECT AS STRUCT x, y FROM t);
CREATE TABLE z AS SELECT v.a, u.p, l[OFFSET(0)].e;

-- bigquery: a variable holds a stored struct
-- expect: a <- t.s.a =; whole <- t.s =
DECLARE v DEFAULT (SELECT s FROM t);
CREATE TABLE z AS SELECT v.a, v AS whole;

-- bigquery: paths into JSON
-- expect: a <- t.j.p.q; b <- t.j.l.k; c <- t.j."x.y"; d <- t.j; e <- t.j.k =
CREATE TABLE z AS SELECT
  JSON_VALUE(j, '$.p.q') AS a, JSON_VALUE(JSON_QUERY(j, '$.l[0]'), '$.k') AS b, JSON_VALUE(j, '$."x.y"') AS c,
  JSON_VALUE(j, '$..k') AS d, j['k'] AS e
FROM t;

-- bigquery: text that is parsed again flows whole
-- expect: a <- t.s
CREATE TABLE z AS SELECT JSON_VALUE(TO_JSON_STRING(s), '$.a') AS a FROM t;

-- bigquery: a query that descends a tree takes the whole column
-- expect: name <- t.node
CREATE TABLE z AS
WITH RECURSIVE r AS (SELECT node FROM t UNION ALL SELECT node.child FROM r) SELECT node.name FROM r;

-- snowflake: paths into a VARIANT
-- expect: a <- t.raw.profile.email; b <- t.raw.l.k =; c <- t.raw.p.q =; d <- t.raw.p.q =; e <- t.raw.p.q
CREATE TABLE z AS SELECT
  raw:profile.email::text AS a, raw:l[0].k AS b, raw['p']['q'] AS c, GET_PATH(raw, 'p.q') AS d,
  JSON_EXTRACT_PATH_TEXT(raw, 'p.q') AS e
FROM t;

-- snowflake: a computed key stops the path
-- expect: a <- t.raw.p; a <- t.k; b <- t.raw; b <- t.k
CREATE TABLE z AS SELECT raw:p[k].x AS a, GET(raw, k):x AS b FROM t;

-- snowflake: FLATTEN of an array
-- expect: sku <- t.raw.items.sku =; tag <- t.raw.items.tags.name =; <~ t.raw.items !*; <~ t.raw.items.tags !*
CREATE TABLE z AS SELECT i.value:sku AS sku, g.value:name AS tag
FROM t, LATERAL FLATTEN(input => t.raw:items) i, LATERAL FLATTEN(input => i.value, path => 'tags') g;

-- snowflake: FLATTEN of an object, or to any depth
-- expect: k <- t.raw.o; v <- t.raw.o; r <- t.doc; <~ t.raw.o; <~ t.doc
CREATE TABLE z AS SELECT f.key AS k, f.value:x AS v, g.value:x AS r
FROM t, LATERAL FLATTEN(t.raw:o) f, LATERAL FLATTEN(input => t.doc, recursive => true) g;

-- snowflake: keys are built, added, picked and deleted
-- expect: o.a <- t.x =; i <- t.raw = !k; i.k <- t.x =; d <- t.raw = !email; p.id <- t.raw.id =
CREATE TABLE z AS SELECT
  OBJECT_CONSTRUCT('a', x) AS o, OBJECT_INSERT(raw, 'k', x, true) AS i, OBJECT_DELETE(raw, 'email') AS d,
  OBJECT_PICK(raw, 'id') AS p
FROM t;

-- snowflake: objects with different keys meet
-- expect: a <- t.x =; a <- t.raw.a =; b <- t.y =; b <- t.raw.b =; c <- t.raw.c =
CREATE TEMP TABLE w AS
SELECT OBJECT_CONSTRUCT('a', x) AS o FROM t UNION ALL SELECT {'b': y} FROM t UNION ALL SELECT raw FROM t;
CREATE TABLE z AS SELECT o:a AS a, o:b AS b, o:c AS c FROM w;

-- snowflake: a document may be wrapped in the object that stands in for it
-- expect: a <- t.raw.a =
CREATE TEMP TABLE w AS SELECT COALESCE(TRY_PARSE_JSON(raw), OBJECT_CONSTRUCT('bad', raw)) AS o FROM t;
CREATE TABLE z AS SELECT o:a AS a FROM w;

-- snowflake: an object that was turned into text flows whole
-- expect: a <- t.x; a <- t.y; b <- t.raw
CREATE TEMP TABLE w AS SELECT TO_JSON(OBJECT_CONSTRUCT('a', x, 'b', y)) AS o, raw::text AS r FROM t;
CREATE TABLE z AS SELECT PARSE_JSON(o):a AS a, PARSE_JSON(r):b AS b FROM w;

-- snowflake: a computed key of an object may be any
-- expect: a <- t.k; a <- t.x; a <- t.y
CREATE TEMP TABLE w AS SELECT OBJECT_CONSTRUCT(k, x, 'b', y) AS o FROM t;
CREATE TABLE z AS SELECT o:a AS a FROM w;

-- postgres: operators and functions of jsonb
-- expect: a <- t.j.p.q; b <- t.j.l.k =; c <- t.j.p.q; d <- t.j.p; e <- t.j.p.q; f <- t.j; f <- t.k
CREATE TABLE z AS SELECT
  j->'p'->>'q' AS a, j#>'{l,0,k}' AS b, jsonb_extract_path_text(j, 'p', 'q') AS c, (j->>'p')::jsonb->'x' AS d,
  lower(j->'p'->>'q') AS e, j->k->'x' AS f
FROM t;

-- postgres: arrays, records and the pairs of an object
-- expect: sku <- t.j.items.sku; n <- t.j.r.n =; v <- t.j.o; <~ t.j.items !*; <~ t.j.r !*; <~ t.j.o
CREATE TABLE z AS SELECT e->>'sku' AS sku, r.n, p.value->'x' AS v
FROM t, jsonb_array_elements(t.j->'items') e, jsonb_to_record(t.j->'r') AS r(n int), jsonb_each(t.j->'o') p;

-- postgres: documents are built and changed
-- expect: a <- t.x =; b <- t.j.b =; c <- t.y =; c <- t.j.p.c =; d <- t.j.d =
CREATE TEMP TABLE w AS SELECT j || jsonb_build_object('a', x) AS m, jsonb_set(j, '{p,c}', y) AS s FROM t;
CREATE TABLE z AS SELECT m->'a' AS a, m->'b' AS b, s->'p'->'c' AS c, s->'d' AS d FROM w;

-- redshift: SUPER is navigated and unnested
-- table: t doc:SUPER txt:VARCHAR
-- expect: a <- t.doc.p.q =; b <- t.doc.orders.total =; c <- t.txt.p.q; <~ t.doc.orders !*
CREATE TABLE z AS SELECT t.doc.p[0].q AS a, o.total AS b, json_extract_path_text(txt, 'p', 'q') AS c
FROM t, t.doc.orders o;

-- databricks: structs, maps and JSON text
-- expect: a <- t.s.a =; b <- t.m.k =; c <- t.txt.c =; d <- t.txt.p.q =; e <- t.txt.p; n.x <- t.x =
CREATE TABLE z AS SELECT
  s.a, m['k'] AS b, from_json(txt, 'c INT, d INT').c, txt:p.q AS d, get_json_object(txt, '$.p') AS e,
  named_struct('x', x) AS n
FROM t;

-- spark: arrays are exploded and transformed, and a map's values have keys above them
-- table: t l:ARRAY<STRUCT<a: INT, b: INT>> m:MAP<STRING, STRUCT<a: INT>>
-- expect: a <- t.l.a =; bs <- t.l.b =; v <- t.m; <~ t.l !*; <~ t.m
CREATE TABLE z AS SELECT e.a, transform(l, x -> x.b) AS bs, v.a AS v
FROM t LATERAL VIEW explode(l) u AS e LATERAL VIEW explode(m) w AS k, v;

-- trino: a ROW is named by its cast, and spread by position
-- table: t x:INT y:INT l:ARRAY<ROW<a INT, b INT>>
-- expect: r.p <- t.x =; r.q <- t.y =; second <- t.l.b =; <~ t.l !*
CREATE TABLE z AS SELECT CAST(ROW(x, y) AS ROW(p INT, q INT)) AS r, u.second
FROM t CROSS JOIN UNNEST(l) AS u(first, second);

-- duckdb: structs are packed, extended and spread
-- expect: a <- t.x =; b <- t.y =; c <- t.s.c =
CREATE TEMP TABLE w AS SELECT struct_insert({'a': x}, b := y) AS p, s FROM t;
CREATE TABLE z AS SELECT p.*, struct_extract(s, 'c') AS c FROM w;

-- postgres: names that differ only in case stay apart
-- expect: big <- t.a =; small <- t.b =
CREATE TEMP TABLE w AS SELECT a AS "Id", b AS id FROM t;
CREATE TABLE z AS SELECT "Id" AS big, id AS small FROM w;

-- databricks: a field is dropped, added and renamed
-- table: t s:STRUCT<a: INT, b: INT, c: INT>
-- expect: a <- t.s.a =; d <- t.s.d =; e <- t.s.e =
ALTER TABLE t DROP COLUMN s.b;
ALTER TABLE t RENAME COLUMN s.c TO d;
ALTER TABLE t ADD COLUMNS (s.e INT);
CREATE TABLE z AS SELECT s.* FROM t;

-- spark: a renamed field keeps its sources
-- expect: v <- t.y =
CREATE TABLE w AS SELECT struct(x AS a, y AS b) AS s FROM t;
ALTER TABLE w RENAME COLUMN s.b TO c;
CREATE TABLE z AS SELECT s.c AS v FROM w;
DROP TABLE w;

-- redshift: the values of an object have keys above them
-- expect: x <- t.doc.o; k <- t.doc.o; <~ t.doc.o
CREATE TABLE z AS SELECT v.x, k FROM t, UNPIVOT t.doc.o AS v AT k;

-- databricks: a star leaves out a field
-- table: t s:STRUCT<a: INT, n: STRUCT<b: INT, c: INT>>
-- expect: s.a <- t.s.a =; s.n.c <- t.s.n.c =
CREATE TABLE z AS SELECT * EXCEPT (s.n.b) FROM t;

-- databricks: a star leaves out a field of a struct whose type is not known
-- expect: s <- t.s = !b
CREATE TABLE z AS SELECT * EXCEPT (s.b) FROM (SELECT s FROM t);

-- trino: a field of a stored ROW is picked by its position
-- table: t r:ROW<a INT, b INT>
-- expect: v <- t.r.b =
CREATE TABLE z AS SELECT r[2] AS v FROM t;

-- snowflake: a KEY that is stored may be used later
-- expect: v <- t.raw.o; <~ t.raw.o
CREATE TEMP TABLE w AS SELECT f.* FROM t, LATERAL FLATTEN(t.raw:o) f;
CREATE TABLE z AS SELECT value:x AS v FROM w;

-- spark: from_json leaves behind the keys that its schema does not list
-- expect: s.a <- t.txt.a =; s.b.c <- t.txt.b.c =
CREATE TABLE z AS SELECT from_json(txt, 'a INT, b STRUCT<c: INT>') AS s FROM t;

-- bigquery: fields of unknown order meet in a union, and their column stays known
-- expect: k <- t.l.k =; k <- u.l; <~ t.l !*; <~ u.l !*
CREATE TABLE z AS
SELECT k FROM (SELECT e.* FROM t, UNNEST(t.l) e UNION ALL SELECT e.* FROM u, UNNEST(u.l) e);

-- postgres: JSON_VALUE follows its path
-- expect: a <- t.j.p.q
CREATE TABLE z AS SELECT JSON_VALUE(j, '$.p.q') AS a FROM t;

-- bigquery: a function's parameters and its array of structs go by their declared types
-- expect: a <- t.x =; l.m <- t.x =; l.n <- t.y =
CREATE TEMP FUNCTION f(p STRUCT<a INT64, b INT64>) AS (p.a);
CREATE TEMP FUNCTION g(p INT64, q INT64) RETURNS ARRAY<STRUCT<m INT64, n INT64>> AS ([(p, q)]);
CREATE TABLE z AS SELECT f(STRUCT(x AS b, y AS a)) AS a, g(x, y) AS l FROM t;

-- bigquery: a function's arrays meet in a union
-- expect: n <- t.l.a; n <- u.l.a; n <- u.l.b; n <~ t.l !*
CREATE TEMP FUNCTION f(p ANY TYPE, q ANY TYPE) AS (
  (SELECT SUM(a) FROM (SELECT * FROM UNNEST(p) UNION ALL SELECT * FROM UNNEST(q)))
);
CREATE TABLE z AS SELECT f(t.l, ARRAY(SELECT AS STRUCT e.a, e.b FROM UNNEST(u.l) e)) AS n FROM t, u;

-- bigquery: a function's struct keeps its fields apart, also one that is called `value`
-- expect: k <- t.x =; s.key <- t.x =; s.value <- t.y =; a <- t.x =
CREATE TEMP FUNCTION f(p ANY TYPE, q ANY TYPE) AS (STRUCT(p AS key, q AS value));
CREATE TEMP FUNCTION g(p INT64, q INT64) RETURNS STRUCT<a INT64, b INT64> AS (STRUCT(p AS b, q AS a));
CREATE TABLE z AS SELECT f(x, y).key AS k, f(x, y) AS s, g(x, y).a FROM t;
