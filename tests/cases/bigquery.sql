-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: arrays by path and by UNNEST
-- expect: z.k <- t.a transformation; z.e <- t.b transformation; z <- t.a join, t.b join
CREATE TABLE z AS SELECT item.k, e FROM t, t.a AS item, UNNEST(b) AS e;

-- case: a typed array's fields are columns
-- table: carts id:INT64 lines:ARRAY<STRUCT<sku STRING, qty INT64>>
-- expect: z.id <- carts.id; z.sku <- carts.lines transformation; z.qty <- carts.lines transformation; z <- carts.lines join
CREATE TABLE z AS SELECT id, line.* FROM carts, UNNEST(lines) AS line;

-- case: an untyped struct's star is a gap
-- expect: z <- t.b transformation
-- gap: z schema_unknown
CREATE TABLE z AS SELECT b.* FROM t;

-- case: counting an array
-- expect: z.n <- t.b aggregation
CREATE TABLE z AS SELECT (SELECT count(*) FROM t.b) AS n FROM t;

-- case: structs in an array literal are matched by position
-- expect: z.m <- t.a, t.c
CREATE TABLE z AS SELECT m FROM t, UNNEST([STRUCT(a AS m, b AS n), STRUCT(c, 1)]);

-- case: a struct survives ARRAY_AGG and UNNEST
-- expect: z.m <- t.a aggregation
CREATE TABLE z AS SELECT e.m FROM (SELECT ARRAY_AGG(STRUCT(a AS m, b AS n)) AS packed FROM t), UNNEST(packed) AS e;

-- case: a struct survives IF
-- expect: z.m <- t.a transformation, t.c conditional
CREATE TABLE z AS SELECT s.m FROM (SELECT IF(c, STRUCT(a AS m, b AS n), NULL) AS s FROM t);

-- case: a whole row
-- expect: z.j <- o.p transformation, o.q transformation
CREATE TABLE z AS SELECT TO_JSON_STRING(r) AS j FROM o AS r;

-- case: date parts and namespaces are not columns
-- table: days day week net safe
-- expect: z.w <- days.net transformation; z.h <- days.day transformation
CREATE TABLE z AS SELECT DATE_TRUNC(net, WEEK(MONDAY)) AS w, SAFE.DATE_DIFF(day, CURRENT_DATE(), week) AS h FROM days;

-- case: a WITH expression
-- expect: z.w <- t.a transformation, t.b transformation
CREATE TABLE z AS SELECT WITH(c AS a + 1, c * b) AS w FROM t;

-- case: GROUP BY prefers an alias
-- expect: z.a <- t.b; z <- t.b group_by
CREATE TABLE z AS SELECT b AS a FROM t GROUP BY a;

-- case: pivot names
-- expect: z.s_x <- t.c aggregation, t.b conditional; z.s_2 <- t.c aggregation, t.b conditional
CREATE TABLE z AS SELECT * FROM (SELECT b, c FROM t) PIVOT (SUM(c) AS s FOR b IN ('x', 2));

-- case: time travel after an alias
-- expect: z.a <- t.a
CREATE TABLE z AS SELECT k.a FROM t AS k FOR SYSTEM_TIME AS OF TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 HOUR);

-- case: APPENDS passes its table through
-- expect: z.a <- t.a
CREATE TABLE z AS SELECT a FROM APPENDS(TABLE t, NULL, NULL);

-- case: INNER BY NAME keeps the shared columns
-- expect: z.a <- t.a, u.a
CREATE TABLE z AS SELECT * FROM t INNER UNION ALL BY NAME SELECT * FROM u;

-- case: pipe operators
-- expect: z.a <- t.b transformation; z.bb <- t.b; z.x <- u.x; z <- t.b join, u.a join
CREATE TABLE z AS FROM t |> SET a = b + 1 |> DROP c |> RENAME b AS bb |> AS k |> LEFT JOIN u ON k.a = u.a |> SELECT k.*, x;

-- case: a pipe's aggregate puts its keys first
-- expect: o.p <- t.a, u.x; o.q <- t.b aggregation, u.y; o <- t.a group_by
INSERT o FROM t |> AGGREGATE SUM(b) AS s GROUP AND ORDER BY a DESC |> UNION ALL (SELECT x, y FROM u);

-- case: a partition decorator and a dashed project
-- expect: my-app-1.public.z.a <- t.a
CREATE TABLE my-app-1.public.z PARTITION BY DATE(a) OPTIONS (description = 'as select') AS
SELECT a FROM `db.public.t$20260101`;

-- case: _SESSION names a temporary table
-- expect: o.p <- t.a
CREATE TEMP TABLE w AS SELECT a FROM t; INSERT o (p) SELECT a FROM _SESSION.w;

-- case: every MERGE branch
-- expect: o.p <- t.a; o.q <- t.b, o.p; o <- o.p join, t.a join
MERGE o USING (SELECT a, b FROM t) ON p = a
WHEN NOT MATCHED THEN INSERT ROW WHEN NOT MATCHED BY SOURCE THEN UPDATE SET q = p;

-- case: EXPORT DATA and LOAD DATA
-- expect: gs://out/*.csv <- t.a; o.p <- gs://in/a.csv; o.q <- gs://in/a.csv
EXPORT DATA OPTIONS (uri = 'gs://out/*.csv', format = 'CSV') AS SELECT a FROM t;
LOAD DATA OVERWRITE o FROM FILES (format = 'CSV', uris = ['gs://in/a.csv']);

-- case: a table copy
-- expect: z.p <- o.p; z.q <- o.q
CREATE TABLE z COPY o;

-- case: a loop's record
-- expect: o.p <- t.a; o.q <- t.b; u.x <- t.c
FOR r IN (SELECT a, b FROM t) DO INSERT o VALUES (r.a, r.b); END FOR;
FOR s IN (SELECT c FROM t) DO INSERT u (x) VALUES (s.c); END FOR;

-- case: two variables from one struct
-- expect: o.p <- t.a; o.q <- t.b
DECLARE v, w INT64 DEFAULT 0; SET (v, w) = (SELECT AS STRUCT a, b FROM t); INSERT o SELECT v, w;

-- case: an update of a struct's field
-- expect: t.a <- u.x transformation
UPDATE t SET a.city = x FROM u WHERE TRUE;

-- case: a temporary function that reads a table
-- expect: z.m <- t.b filter, u.x aggregation, u.y filter
CREATE TEMP FUNCTION best(k INT64) AS ((SELECT MAX(x) FROM u WHERE y = k));
CREATE TABLE z AS SELECT best(b) AS m FROM t;

-- case: MATCH_RECOGNIZE
-- expect: z.m <- t.c aggregation; z <- t.b sort, t.c filter
CREATE TABLE z AS SELECT * FROM t MATCH_RECOGNIZE (ORDER BY b MEASURES MAX(c) AS m PATTERN (x+) DEFINE x AS c > 1);

-- case: a table's alias wins over a column of its name
-- expect: z.m <- o.p transformation, o.q transformation
CREATE TABLE z AS SELECT p AS m FROM o AS p;

-- case: an element of an array literal
-- expect: z.m <- t.b; z.n <- t.a
CREATE TABLE z AS SELECT l[OFFSET(1)] AS m, l[ORDINAL(1)] AS n FROM (SELECT [a, b] AS l FROM t);

-- case: structs are matched and picked by position
-- expect: z.m <- t.a, u.x; z.n <- t.b, u.y
CREATE TABLE z AS SELECT s.m, s[OFFSET(1)] AS n
FROM (SELECT STRUCT(a AS m, b AS n) AS s FROM t UNION ALL SELECT STRUCT(x AS n, y AS m) FROM u);

-- case: VECTOR_SEARCH
-- expect: z.b <- t.b; z.x <- u.x; z <- t.a join, u.a join
CREATE TABLE z AS SELECT base.b, query.x FROM VECTOR_SEARCH(TABLE t, 'a', TABLE u);

-- case: a path into JSON_OBJECT
-- expect: z.m <- t.a transformation
CREATE TABLE z AS SELECT JSON_VALUE(JSON_OBJECT('m', a, 'n', b), '$.m') AS m FROM t;

-- case: a negative pivot value
-- expect: z.s_minus_1 <- t.c aggregation, t.b conditional
CREATE TABLE z AS SELECT * FROM (SELECT b, c FROM t) PIVOT (SUM(c) AS s FOR b IN (-1));

-- case: an array variable keeps its elements' fields apart
-- table: feed n m
-- expect: kept.m <- feed.m aggregation
DECLARE pairs ARRAY<STRUCT<n INT64, m INT64>>;
SET pairs = (SELECT ARRAY_AGG(STRUCT(n, m)) FROM feed);
CREATE TABLE kept AS SELECT m FROM UNNEST(pairs);

-- case: shards that are listed one by one are one table, with the newest's columns
-- table: hits_20260101 page
-- table: hits_20260102 page ms
-- expect: kept.page <- hits_*.page; kept.ms <- hits_*.ms
CREATE TABLE kept AS SELECT * FROM `hits_*` UNION ALL SELECT * FROM hits_20260102;

-- case: EXECUTE IMMEDIATE binds a named value
-- table: cus id name region status
-- table: itm id ord_id sku qty amt
-- table: tgt k a b
-- expect: tgt.a <- itm.qty aggregation
-- expect: tgt.k <- cus.id
DECLARE m INT64 DEFAULT (SELECT MAX(qty) FROM public.itm);
EXECUTE IMMEDIATE "INSERT INTO public.tgt (k, a) SELECT id, @v FROM public.cus" USING m AS v;

-- case: a struct's field by name and by offset
-- table: cus id name region status
-- expect: o.f <- cus.name
-- expect: o.y <- cus.region
CREATE TABLE public.o AS
SELECT s.y, s[OFFSET(0)] AS f
FROM (SELECT STRUCT<x STRING, y STRING>(name, region) s FROM public.cus);

-- case: structs in a union match by position
-- table: tgt k a b
-- table: alt k b c
-- expect: o.x <- alt.b, tgt.k
CREATE TABLE public.o AS
SELECT s.x
FROM (SELECT STRUCT(k AS x, a AS y) s FROM public.tgt UNION ALL SELECT STRUCT(b AS y, c AS x) FROM public.alt);

-- case: VECTOR_SEARCH keeps the query and the base apart
-- table: ord id cust amt ts status
-- table: ev id doc tags ts
-- expect: o <- ev.doc join, ord.amt join
-- expect: o.bid <- ev.id
-- expect: o.qid <- ord.id
CREATE TABLE public.o AS
SELECT query.id AS qid, base.id AS bid
FROM VECTOR_SEARCH(TABLE public.ev, 'doc', (SELECT id, amt AS doc FROM public.ord), top_k => 2);

-- case: EXECUTE IMMEDIATE fills a variable
-- table: itm id ord_id sku qty amt
-- table: tgt k a b
-- expect: tgt.a <- itm.qty aggregation
DECLARE v INT64;
EXECUTE IMMEDIATE """SELECT MAX(qty) FROM public.itm""" INTO v;
INSERT public.tgt (a) VALUES (v);

-- case: an array's first struct names the fields
-- table: q shop q1 q2 r1 r2
-- expect: o.x <- q.q1, q.q2
CREATE TABLE public.o AS SELECT u.x FROM public.q, UNNEST([STRUCT(q1 AS x, r1 AS y), STRUCT(q2 AS y, r2 AS x)]) u;

-- case: a built JSON object is picked apart
-- table: cus id name region status
-- expect: o.n <- cus.name transformation
-- expect: o.r <- cus.region transformation
CREATE TABLE public.o AS
SELECT JSON_VALUE(j, '$.n') AS n, STRING(j.r) AS r
FROM (SELECT JSON_OBJECT('n', name, 'r', region) j FROM public.cus);

-- case: MATCH_RECOGNIZE with OPTIONS
-- table: ord id cust amt ts status
-- expect: o <- ord.cust group_by, ord.id filter, ord.ts sort
-- expect: o.cust <- ord.cust
-- expect: o.l <- ord.amt aggregation
CREATE TABLE public.o AS
SELECT *
FROM public.ord
MATCH_RECOGNIZE (PARTITION BY cust ORDER BY ts MEASURES ARRAY_AGG(lo.amt) AS l PATTERN (lo+ hi) DEFINE lo AS id < 5,
  hi AS id > PREV(id) OPTIONS (use_longest_match = TRUE));

-- case: pivot columns for negative and null values
-- table: lng shop mon amt
-- expect: o <- lng.shop group_by
-- expect: o.s_2 <- lng.amt aggregation, lng.mon conditional
-- expect: o.s_minus_1 <- lng.amt aggregation, lng.mon conditional
-- expect: o.s_null <- lng.amt aggregation, lng.mon conditional
-- expect: o.shop <- lng.shop
CREATE TABLE public.o AS SELECT * FROM public.lng PIVOT (SUM(amt) s FOR mon IN (-1, 2, NULL));

-- case: EXECUTE IMMEDIATE binds values by position
-- table: ord id cust amt ts status
-- table: itm id ord_id sku qty amt
-- table: tgt k a b
-- expect: tgt.a <- ord.amt aggregation
-- expect: tgt.b <- itm.qty aggregation
DECLARE x DEFAULT (SELECT MAX(qty) FROM public.itm); DECLARE y DEFAULT (SELECT MAX(amt) FROM public.ord);
EXECUTE IMMEDIATE 'INSERT public.tgt (a, b) VALUES (?, ?)' USING y, x;

-- case: VECTOR_SEARCH compares two columns of different names
-- expect: z.distance <- t.a transformation, u.x transformation; z <- t.a join, u.x join
CREATE TABLE z AS SELECT distance FROM VECTOR_SEARCH(TABLE t, 'a', TABLE u, query_column_to_search => 'x');

-- case: a value that a loop assigns reaches the statements of its next rounds
-- table: looped a
-- expect: z.v <- looped.a aggregation
DECLARE v, w INT64;
LOOP
  INSERT INTO z (v) SELECT v;
  SET v = w;
  SET w = (SELECT max(a) FROM looped);
END LOOP;

-- case: HAVING MIN only chooses the rows that are counted
-- table: src id a b
-- table: dst id a b
-- expect: z.n <- src aggregation, src.a sort
CREATE TABLE z AS SELECT COUNT(* HAVING MIN a) AS n FROM src;

-- case: EXCEPT CORRESPONDING keeps the columns of both sides
-- table: src id a b
-- table: dst id a b
-- expect: z.id <- src.id; z <- src.id filter, dst.id filter
CREATE TABLE z AS SELECT id, a FROM src EXCEPT DISTINCT CORRESPONDING SELECT id, b FROM dst;
