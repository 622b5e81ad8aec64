-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: generators in the select list
-- expect: z.k <- t.a transformation; z.v <- t.a transformation; z.pos <- t.b transformation; z.col <- t.b transformation; z <- t.a join, t.b join
CREATE TABLE z AS SELECT explode(a) AS (k, v), posexplode(b) FROM t;

-- case: a static partition takes no position
-- expect: t.a <- u.x; t.c <- u.y
INSERT OVERWRITE t PARTITION (b = 1) SELECT x, y FROM u;

-- case: BY NAME and REPLACE WHERE
-- expect: o.p <- t.b; o.q <- t.a
INSERT INTO o BY NAME REPLACE WHERE p > 1 SELECT a AS q, b AS p FROM t;

-- case: one FROM for several inserts
-- expect: o.p <- t.a; o.q <- t.b; u.x <- t.b; u <- t.c filter
FROM t INSERT INTO o SELECT a, b INSERT INTO u (x) SELECT b WHERE c > 1;

-- case: a temporary view is passed through
-- expect: z.a <- t.a
CREATE OR REPLACE TEMP VIEW w AS SELECT a FROM t; CREATE TABLE z USING delta AS SELECT * FROM w;

-- case: COPY INTO goes by name
-- expect: o.q <- s3://lake/in
COPY INTO o FROM (SELECT _c0 AS q FROM 's3://lake/in') FILEFORMAT = CSV;

-- case: files as a table
-- expect: z.k <- /mnt/raw/*
CREATE TABLE z AS SELECT k FROM parquet.`/mnt/raw/2026-01-01`;

-- case: an anti join gives no columns
-- expect: z.a <- t.a; z.b <- t.b; z.c <- t.c; z <- t.a join, u.a join
CREATE TABLE z AS SELECT * FROM t LEFT ANTI JOIN u USING (a);

-- case: lambdas
-- expect: z.g <- t.a transformation, t.b transformation; z.f <- t.a transformation, t.a conditional, t.c conditional
CREATE TABLE z AS SELECT aggregate(a, 0, (acc, c) -> acc + c * b) AS g, filter(a, b -> b > c) AS f FROM t;

-- case: stack
-- expect: z.v <- t.a, t.b; z <- t.a join, t.b join
CREATE TABLE z AS SELECT stack(2, 'a', a, 'b', b) AS (k, v) FROM t;

-- case: a streaming table
-- expect: z.p <- o.p; z.q <- o.q
CREATE OR REFRESH STREAMING TABLE z AS SELECT * FROM STREAM(o);

-- case: RESTORE brings back values of unknown sources
-- gap: t sources_unknown
RESTORE TABLE t TO VERSION AS OF 1;

-- case: zipped arrays
-- expect: z.a <- t.a transformation
CREATE TABLE z AS SELECT e.a FROM t LATERAL VIEW explode(arrays_zip(a, b)) v AS e;

-- case: a field of an array of structs
-- expect: z.a <- t.a aggregation
CREATE TABLE z AS SELECT l.a FROM (SELECT collect_list(struct(a, b)) AS l FROM t);

-- case: a name made of constants
-- expect: z.a <- t.a
CREATE TABLE z AS SELECT a FROM IDENTIFIER('public.' || 't');

-- case: APPLY CHANGES
-- expect: z.a <- t.a; z.c <- t.c; z <- t.a join, t.b sort, t.c filter
APPLY CHANGES INTO z FROM STREAM(t) KEYS (a) APPLY AS DELETE WHEN c = 0 SEQUENCE BY b COLUMNS * EXCEPT (b);

-- case: table_changes
-- expect: z.a <- t.a
CREATE TABLE z AS SELECT a FROM table_changes('db.public.t', 2);

-- case: a time window
-- expect: z.start <- t.a transformation; z <- t.a group_by
CREATE TABLE z AS SELECT window.start FROM t WITH (k = 'v') GROUP BY window(a, '1 hour');

-- case: from_json names its fields
-- expect: z.k <- t.a transformation; z.l <- t.a transformation
CREATE TABLE z AS SELECT s.* FROM (SELECT from_json(a, 'k INT, l STRING') AS s FROM t);

-- case: a built map is exploded
-- expect: z.v <- t.b
INSERT INTO IDENTIFIER('public.' || 'z') SELECT v FROM t LATERAL VIEW explode(map(a, b)) e AS k, v;

-- case: LIVE is the pipeline's own schema
-- expect: z.a <- t.a
CREATE LIVE TABLE z AS SELECT a FROM LIVE.t;

-- case: one field of zipped arrays
-- table: ev id doc tags ts
-- expect: o.d <- ev.doc transformation
CREATE TABLE o AS SELECT z.doc AS d FROM ev LATERAL VIEW explode(arrays_zip(doc, tags)) t AS z;

-- case: one field of an array of structs
-- table: itm id ord_id sku qty amt
-- expect: o.n <- itm.qty aggregation
-- expect: o.s <- itm.sku aggregation
CREATE TABLE o AS
SELECT transform(ls, x -> x.sku) AS s, ls.qty AS n
FROM (SELECT collect_list(struct(sku, qty, amt)) ls FROM itm);

-- case: APPLY CHANGES writes the listed columns
-- table: tgt k a b
-- table: src b k a
-- expect: tgt <- src.b sort, src.k join
-- expect: tgt.a <- src.a
-- expect: tgt.k <- src.k
APPLY CHANGES INTO tgt FROM STREAM(src) KEYS (k) SEQUENCE BY b COLUMNS * EXCEPT (b) STORED AS SCD TYPE 1;

-- case: IDENTIFIER of joined constants, and table_changes
-- table: ord id cust amt ts status
-- expect: o.amt <- ord.amt
USE CATALOG dev;
USE SCHEMA s;
CREATE TABLE IDENTIFIER('db.public.' || 'o') AS SELECT amt FROM table_changes('db.public.ord', 2);

-- case: explode of a built map keeps keys and values apart
-- table: q shop q1 q2 r1 r2
-- expect: o.v <- q.q1, q.q2
CREATE TABLE o AS SELECT v FROM q LATERAL VIEW explode(map(r1, q1, r2, q2)) m AS k, v;

-- case: a star over from_json takes the schema's fields
-- table: ev id doc tags ts
-- expect: o.id <- ev.doc transformation
-- expect: o.ts <- ev.doc transformation
CREATE TABLE o AS SELECT p.* FROM (SELECT from_json(doc, 'ts INT, id STRING') p FROM ev);

-- case: a scheduled view grouped by a time window
-- table: ord id cust amt ts status
-- expect: o <- ord.ts group_by
-- expect: o.s <- ord.ts transformation
-- expect: o.t <- ord.amt aggregation
CREATE MATERIALIZED VIEW o SCHEDULE EVERY 1 HOUR AS
SELECT window.start AS s, sum(amt) t
FROM ord
GROUP BY window(ts, '1 hour');

-- case: a view with schema evolution over a table with options
-- table: ord id cust amt ts status
-- expect: o.d <- ord.ts aggregation
-- expect: o.f <- ord.amt aggregation
-- expect: o.v <- ord.id aggregation
CREATE VIEW o WITH SCHEMA EVOLUTION AS
SELECT first(amt, true) f, any_value(id) IGNORE NULLS v, try_cast(max(ts) AS date) d
FROM ord WITH (a = 'b');

-- case: one key of a built map
-- table: q shop q1 q2 r1 r2
-- expect: o.v <- q.q1 transformation, q.q2 transformation
-- expect: o.x <- q.q1
CREATE TABLE o AS SELECT m['a'] AS x, map_values(m) AS v FROM (SELECT map('a', q1, 'b', q2) m FROM q);

-- case: a global temporary view is passed through
-- table: ord id cust amt ts status
-- expect: o.amt <- ord.amt
CREATE GLOBAL TEMPORARY VIEW v AS SELECT amt FROM ord;
CREATE TABLE o AS SELECT * FROM global_temp.v;

-- case: LIVE names a view of the same pipeline
-- table: ord id cust amt ts status
-- expect: o.amt <- ord.amt
CREATE TEMPORARY LIVE VIEW v AS SELECT amt FROM ord;
CREATE OR REFRESH LIVE TABLE o AS SELECT amt FROM LIVE.v;

-- case: one field of sorted and flattened arrays of structs
-- table: ord id cust amt ts status
-- expect: o.a <- ord.amt aggregation
-- expect: o.b <- ord.id aggregation
CREATE TABLE o AS
SELECT array_sort(collect_list(struct(ts, amt)))[0].amt a, flatten(collect_list(array(named_struct('x', id, 'y',
  cust)))).x b
FROM ord;

-- case: a pipe's SET assigns from left to right
-- table: tgt k a b
-- expect: o.a <- tgt.b
-- expect: o.b <- tgt.b
CREATE TABLE o AS TABLE tgt |> SET a = b, b = a |> DROP k;

-- case: CREATE FLOW inserts by name
-- table: ord id cust amt ts status
-- table: tgt k a b
-- expect: tgt.a <- ord.amt
CREATE FLOW f AS INSERT INTO tgt BY NAME SELECT amt a FROM STREAM ord;

-- case: a stream with a watermark
-- table: ord id cust amt ts status
-- expect: o.amt <- ord.amt
CREATE STREAMING TABLE o AS SELECT amt FROM STREAM(ord) WATERMARK ts DELAY OF INTERVAL 1 MINUTE;

-- case: a key of a built map is looked up by a function
-- expect: z.v <- t.a
CREATE TABLE z AS SELECT element_at(m, 'k') AS v FROM (SELECT map('k', a, 'l', b) AS m FROM t);

-- case: a masked key names no column
-- expect: z.k=1 <- t.a; z.l <- t.b
-- masked gap: z dynamic_sql
-- masked expect: z.l <- t.b; z <- t transformation
CREATE TABLE z AS SELECT s.* FROM (SELECT named_struct('k=1', a, 'l', b) AS s FROM t);

-- case: a pivot value that looks like a credential is masked
-- expect: z.token=1 <- t.a aggregation, t.b conditional
-- masked gap: z dynamic_sql
-- masked expect: z <- t.a aggregation, t.b conditional
CREATE TABLE z AS SELECT * FROM (SELECT a, b FROM t) PIVOT (sum(a) FOR b IN ('token=1'));

-- case: a file that is given by keyword
-- expect: z.k <- s3://b/p
CREATE TABLE z AS SELECT k FROM read_files(format => 'csv', path => 's3://b/p');

-- case: EXCHANGE PARTITION moves rows one way
-- table: src id a b
-- table: dst id a b
-- expect: dst.id <- src.id; dst.a <- src.a; dst.b <- src.b
ALTER TABLE dst EXCHANGE PARTITION (a = 1) WITH TABLE src;

-- case: a CTE needs no AS
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- src.b
WITH one (SELECT b FROM src), two (SELECT b AS c FROM one) INSERT INTO dst (a) SELECT c FROM two;

-- case: a cached query in brackets is a temporary view
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- src.b
CACHE TABLE recent AS (SELECT b FROM src);
INSERT INTO dst (a) SELECT b FROM recent;

-- case: a metric view is defined in YAML
-- table: src id a b
-- table: dst id a b
-- expect: z.place <- dst.a; z.total <- src.a aggregation; z.twice <- src.a aggregation; z <- src.b filter, src.id join, dst.id join
CREATE VIEW z WITH METRICS LANGUAGE YAML AS $$
version: 1.1
source: src
filter: b = 'paid'
joins:
  - name: d
    source: dst
    on: source.id = d.id
dimensions:
  - name: place
    expr: d.a
measures:
  - name: total
    expr: sum(a)
  - name: twice
    expr: measure(total) * 2
$$;

-- case: CREATE TABLE needs no AS before a WITH
-- table: src a
-- expect: z.a <- src.a
CREATE TABLE z WITH one AS (SELECT a FROM src) SELECT a FROM one;

-- case: a directory is no table, even where the statement is not understood
-- gap: ? not_compiled
INSERT OVERWRITE DIRECTORY '/out' SELECT a FROM ${source};

-- case: a cast keeps its column's name
-- expect: z.a <- t.a transformation
CREATE TABLE z AS WITH c AS (SELECT cast(a AS bigint) FROM t) SELECT a FROM c;

-- case: OUTPUT is a name in a MERGE
-- table: runs id output
-- expect: runs.output <- t.b; runs <- runs.id join, t.a join
MERGE INTO runs USING t ON id = a WHEN MATCHED THEN UPDATE SET output = b;
