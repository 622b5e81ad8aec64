-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: a load comes from its stage, whatever the path
-- expect: o.p <- @db.public.inbox; o.q <- @db.public.inbox
COPY INTO o FROM @inbox/day=1/2026-01-01/ FILE_FORMAT = (TYPE = CSV) PATTERN = '.*';

-- case: a transforming load writes only the listed columns
-- expect: t.b <- @db.raw.inbox; t.a <- @db.raw.inbox transformation
COPY INTO t (b, a) FROM (SELECT $1, f.$2::int FROM @raw.inbox/x (FILE_FORMAT => 'csv') f);

-- case: a pipe
-- expect: o.p <- @db.public.%o; o.q <- @db.public.%o
CREATE PIPE feed AUTO_INGEST = TRUE AS COPY INTO o FROM @%o;

-- case: a streaming pipe's values enter from outside
CREATE PIPE feed AS COPY INTO t (a, b) FROM (SELECT $1:a::int, $1:b FROM TABLE(DATA_SOURCE(TYPE => 'STREAMING')));

-- case: an unload's location loses its dates and its query string
-- expect: s3://lake/out/*/part <- t.a, t.b filter
COPY INTO 's3://lake/out/2026/01/02/part?sig=x' FROM (SELECT a FROM t WHERE b > 0) CREDENTIALS = (AWS_KEY_ID = 'k');

-- case: a stream is a view of its table
-- expect: news.p <- o.p; news.q <- o.q; z.p <- news.p; z <- news filter
CREATE STREAM news ON TABLE o APPEND_ONLY = TRUE;
CREATE TABLE z AS SELECT p FROM news WHERE METADATA$ACTION = 'INSERT';

-- case: a view's column list with policies
-- expect: v.m <- t.a; v.n <- t.b
CREATE OR REPLACE SECURE VIEW v (m COMMENT 'x', n WITH MASKING POLICY hide) COPY GRANTS AS SELECT a, b FROM t;

-- case: a condition of INSERT ALL covers only its own targets
-- expect: o.p <- t.b; o <- t.a filter; u.x <- t.c; u <- t.b filter
INSERT ALL WHEN a > 1 THEN INTO o (p) VALUES (b) WHEN b > 1 THEN INTO u (x) VALUES (c) SELECT * FROM t;

-- case: session variables carry values
-- expect: o.p <- t.a aggregation; o.q <- t.b aggregation
SET (high, low) = (SELECT max(a), min(b) FROM t); INSERT INTO o SELECT $high, $low;

-- case: a scripting variable
-- expect: o.p <- t.a aggregation
BEGIN LET high INT := (SELECT max(a) FROM t); INSERT INTO o VALUES (:high, 1); END;

-- case: a column wins over an earlier alias
-- expect: z.a <- t.b; z.m <- t.a transformation
CREATE TABLE z AS SELECT b AS a, a + 1 AS m FROM t;

-- case: a join condition may use an alias
-- expect: z.k <- t.b transformation; z <- t.b join, u.y join
CREATE TABLE z AS SELECT b + 1 AS k FROM t JOIN u ON k = y;

-- case: GROUP BY ALL leaves out what holds an aggregate through an alias
-- expect: z.a <- t.a; z.s <- t.b aggregation; z.r <- t.b aggregation; z <- t.a group_by
CREATE TABLE z AS SELECT a, sum(b) AS s, s / 2 AS r FROM t GROUP BY ALL;

-- case: CONNECT BY
-- expect: z.root <- t.a transformation; z <- t.b filter, t.a join, t.c join
CREATE TABLE z AS SELECT LEVEL AS depth, CONNECT_BY_ROOT a AS root FROM t START WITH b = 1 CONNECT BY PRIOR a = c;

-- case: MATCH_RECOGNIZE
-- expect: z.a <- t.a; z.low <- t.c aggregation; z <- t.a group_by, t.b sort, t.c filter
CREATE TABLE z AS SELECT * FROM t MATCH_RECOGNIZE (
  PARTITION BY a ORDER BY b MEASURES min(down.c) AS low PATTERN (down+) DEFINE down AS c < lag(c));

-- case: a pivot's columns are named with their quotes
-- expect: z.m <- t.c aggregation, t.b conditional; z <- t.a group_by
CREATE TABLE z AS SELECT "'x'" AS m FROM t PIVOT (sum(c) FOR b IN ('x', 'y'));

-- case: a dynamic pivot's columns cannot be listed
-- expect: z.a <- t.a; z <- t.c aggregation, t.b conditional, t.a group_by
-- gap: z dynamic_sql
CREATE TABLE z AS SELECT * FROM t PIVOT (sum(c) FOR b IN (ANY ORDER BY b));

-- case: an object is packed and picked apart
-- expect: z.m <- t.a transformation; z.n <- t.b
CREATE TABLE z AS WITH k AS (SELECT OBJECT_CONSTRUCT('m', a, 'n', b) AS j FROM t) SELECT j:m::int AS m, j['n'] AS n FROM k;

-- case: FLATTEN and SPLIT_TO_TABLE
-- expect: z.v <- t.a transformation; z.w <- t.b transformation; z <- t.a join, t.b join
CREATE TABLE z AS SELECT f.value AS v, s.value AS w FROM t, TABLE(FLATTEN(a)) f, LATERAL SPLIT_TO_TABLE(b, ',') s;

-- case: functions with conditions and keys
-- expect: z.d <- t.b transformation, t.a conditional; z.f <- t.a transformation, t.b transformation; z.m <- t.a aggregation, t.b sort; z.p <- t.c aggregation
CREATE TABLE z AS SELECT DECODE(a, 1, b, 0) AS d, DIV0(a, b) AS f, MAX_BY(a, b) AS m,
  PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY c) AS p FROM t;

-- case: ASOF JOIN
-- expect: z.x <- u.x; z <- t.a join, u.a join, t.c join, u.y join
CREATE TABLE z AS SELECT x FROM t ASOF JOIN u MATCH_CONDITION (t.c >= u.y) ON t.a = u.a;

-- case: IDENTIFIER, positions and sequences
-- expect: z.i <- t.a; z.j <- t.b
CREATE TABLE z AS SELECT IDENTIFIER('a') AS i, $2 AS j, ids.NEXTVAL AS n FROM IDENTIFIER('t');

-- case: a name in a variable is a gap
-- gap: z dynamic_sql
CREATE TABLE z AS SELECT * FROM IDENTIFIER($source);

-- case: a user's table function may read anything
-- expect: z.r <- t.a transformation; z <- t.a join
-- gap: z.r sources_unknown
CREATE TABLE z AS SELECT f.r FROM t, TABLE(score(t.a) OVER (PARTITION BY 1)) f;

-- case: REPLACE and RENAME together
-- expect: z.a <- t.a transformation; z.bb <- t.b
CREATE TABLE z AS SELECT * EXCLUDE c REPLACE (a + 1 AS a) RENAME (b AS bb) FROM t;

-- case: USE DATABASE goes to its PUBLIC schema
-- expect: other.public.z.a <- t.a
USE DATABASE other; CREATE TABLE z AS SELECT a FROM db..t;

-- case: ALTER changes a later star
-- expect: z.aa <- t.aa; z.n <- t.n
ALTER TABLE t ADD COLUMN n INT; ALTER TABLE t RENAME COLUMN a TO aa; ALTER TABLE t DROP COLUMN b, c;
CREATE TABLE z AS SELECT * FROM t;

-- case: a task declares its write, and a call of an unknown procedure is a gap
-- expect: o.p <- t.a; o.q <- t.b
-- gap: ? procedure_call
CREATE TASK nightly SCHEDULE = '1 minute' AS INSERT INTO o SELECT a, b FROM t; CALL refresh_all(1);

-- case: a chain of statements
-- expect: o.p <- t.b
SELECT b AS k FROM t ->> INSERT INTO o (p) SELECT k FROM $1;

-- case: NTH_VALUE FROM FIRST
-- expect: z.n <- t.a transformation, t.b window
CREATE TABLE z AS SELECT NTH_VALUE(a, 2) FROM FIRST IGNORE NULLS OVER (ORDER BY b) AS n FROM t;

-- case: CREATE OR ALTER keeps the rows
-- expect: o.p <- t.a
INSERT INTO o (p) SELECT a FROM t; CREATE OR ALTER TABLE o (p INT, q INT);

-- case: a model's name is not a column
-- expect: z.m <- t.c transformation
CREATE TABLE z AS SELECT churn!predict(c) AS m FROM t;

-- case: a session variable that holds a name
-- expect: z.m <- t.b
SET source = 'public.t'; SET wanted = 'b';
CREATE TABLE z AS SELECT IDENTIFIER($wanted) AS m FROM IDENTIFIER($source);

-- case: CTE names that differ in case
-- expect: z.m <- t.a
CREATE TABLE z AS WITH k AS (SELECT a AS m FROM t), "k" AS (SELECT x AS m FROM u) SELECT m FROM k;

-- case: a view's bare names are in its own schema
-- expect: db.mart.v.a <- db.mart.t.a
CREATE VIEW mart.v AS SELECT a FROM t;

-- case: a new schema becomes the default
-- expect: db.work.z.a <- t.a
CREATE SCHEMA work; CREATE TABLE z AS SELECT a FROM public.t;

-- case: OBJECT_INSERT
-- expect: z.m <- t.b
CREATE TABLE z AS SELECT j:m AS m FROM (SELECT OBJECT_INSERT(a, 'm', b) AS j FROM t);

-- case: FETCH goes by position
-- expect: o.p <- t.b
DECLARE k CURSOR FOR SELECT a, b FROM t; m INT; n INT;
BEGIN OPEN k; FETCH k INTO m, n; INSERT INTO o (p) VALUES (:n); END;

-- case: a block's variables name the source and the target
-- table: feed n
-- table: kept x
-- expect: kept.x <- feed.n
BEGIN
  LET src VARCHAR := 'feed';
  LET dst VARCHAR := 'public.kept';
  INSERT INTO IDENTIFIER(:dst) SELECT n FROM IDENTIFIER(:src);
END;

-- case: EXECUTE IMMEDIATE of a session variable
-- table: feed n
-- expect: kept.n <- feed.n
SET s = $$CREATE TABLE kept AS SELECT n FROM feed$$;
EXECUTE IMMEDIATE $s;

-- case: IDENTIFIER of a variable that holds a constant
-- table: ord id cust amt ts status
-- expect: o.x <- ord.amt
SET t = 'ord';
CREATE TABLE IDENTIFIER('o') AS SELECT IDENTIFIER('amt') AS x FROM IDENTIFIER($t);

-- case: a RESULTSET and an ASYNC statement both write
-- table: ord id cust amt ts status
-- table: itm id ord_id sku qty amt
-- table: tgt k a b
-- expect: tgt.a <- ord.amt
-- expect: tgt.b <- itm.qty
DECLARE rs RESULTSET;
BEGIN rs := (INSERT INTO tgt (a) SELECT amt FROM ord);
ASYNC (INSERT INTO tgt (b) SELECT qty FROM itm);
AWAIT ALL;
RETURN TABLE(rs);
END;

-- case: CTEs and columns that differ only in quoting
-- table: ord id cust amt ts status
-- table: cus id name region status
-- expect: o.a <- ord.amt
-- expect: o.b <- ord.id
-- expect: o.e <- cus.name
CREATE TABLE o AS WITH c AS (SELECT amt AS "x", id AS x FROM ord), "c" AS (SELECT name AS x FROM cus)
SELECT c."x" AS a, c.x AS b, d.x AS e
FROM c, "c" d;

-- case: a key added by OBJECT_INSERT
-- table: cus id name region status
-- expect: o.d <- cus.name transformation, cus.status transformation
-- expect: o.s <- cus.status
CREATE TABLE o AS
SELECT j:s AS s, OBJECT_DELETE(j, 'z') AS d
FROM (SELECT OBJECT_INSERT(OBJECT_CONSTRUCT('n', name), 's', status) j FROM cus);

-- case: a view's names resolve in its own schema
-- table: ord id cust amt ts status
-- table: db.mart.ord amt
-- expect: db.mart.o.amt <- db.mart.ord.amt
CREATE VIEW mart.o AS SELECT amt FROM ord;

-- case: CREATE SCHEMA makes the schema current
-- table: ord id cust amt ts status
-- expect: db.work.o.amt <- ord.amt
CREATE SCHEMA work;
CREATE TABLE o AS SELECT amt FROM public.ord;

-- case: FETCH fills variables by position
-- table: ord id cust amt ts status
-- table: tgt k a b
-- table: alt k b c
-- expect: alt.c <- ord.id
-- expect: tgt.a <- ord.amt
DECLARE x INT;
y INT;
c CURSOR FOR SELECT id, amt FROM ord;
BEGIN OPEN c;
FETCH c INTO x, y;
INSERT INTO tgt (a) VALUES (:y);
CLOSE c;
EXCEPTION WHEN OTHER THEN INSERT INTO alt (c) VALUES (:x);
END;

-- case: a view's names resolve in its own database
-- table: ord id cust amt ts status
-- table: other.raw.ord amt
-- table: db.raw.ord amt
-- expect: other.mart.o.amt <- other.raw.ord.amt
CREATE MATERIALIZED VIEW other.mart.o AS SELECT amt FROM raw.ord;

-- case: CREATE DATABASE makes the database current
-- table: ord id cust amt ts status
-- expect: sand.public.o.amt <- ord.amt
CREATE DATABASE sand;
CREATE TABLE o AS SELECT amt FROM db.public.ord;

-- case: quoted and dollar-quoted table literals
-- table: ord id cust amt ts status
-- table: tgt k a b
-- expect: tgt.a <- ord.amt
INSERT INTO IDENTIFIER('"DB"."PUBLIC"."TGT"') (a) SELECT t.amt FROM TABLE($$db.public.ord$$) t;

-- case: a read falls back to PUBLIC
-- table: ord id cust amt ts status
-- table: db.stg.other x
-- expect: db.stg.o.amt <- ord.amt
USE SCHEMA stg;
CREATE TABLE o AS SELECT amt FROM ord;

-- case: PRIOR in the select list
-- table: cus id name region status
-- expect: o <- cus.id join, cus.region filter, cus.status join
-- expect: o.boss <- cus.name
-- expect: o.name <- cus.name
CREATE TABLE o AS SELECT name, PRIOR name AS boss FROM cus START WITH region = 'a' CONNECT BY PRIOR id = status;

-- case: an ordinal before INTERSECT
-- expect: z.a <- t.a; z.b <- t.b; z <- t.a group_by, t.b group_by, t.a filter, t.b filter
CREATE TABLE z AS SELECT a, b FROM t GROUP BY a, 2 INTERSECT SELECT 1, 2;

-- case: TABLE of a variable
-- expect: z.a <- t.a
SET n = 't'; CREATE TABLE z AS SELECT a FROM TABLE($n);

-- case: a key that looks like a filter is masked
-- expect: z.v <- t.a
-- masked gap: z.v dynamic_sql
-- masked expect: z.v <- t transformation
CREATE TABLE z AS SELECT GET(OBJECT_CONSTRUCT('k=', a, 'l', b), 'k=') AS v FROM t;

-- case: a star in a stage's path starts no comment
-- expect: z.k <- @db.public.inbox
COPY INTO z (k) FROM @inbox/*/2026-01-01/ FILE_FORMAT = (TYPE = CSV);

-- case: keys that masking makes alike
-- expect: z.v <- t.b
-- masked expect: z.v <- t transformation
-- masked gap: z.v dynamic_sql
CREATE TABLE z AS SELECT o['2026-01-02'] AS v FROM (SELECT OBJECT_CONSTRUCT('2026-01-01', a, '2026-01-02', b) AS o FROM t);

-- case: a dynamic table may be filled by a statement, and first from a table
-- table: src id a b
-- table: dst id a b
-- expect: z.a <- src.b, dst.a
CREATE DYNAMIC TABLE z (a INT) TARGET_LAG = '5 minutes' WAREHOUSE = w BACKFILL FROM dst
REFRESH USING (INSERT INTO SELF SELECT b FROM src);

-- case: the expressions of a semantic view may name each other
-- table: src id a b
-- table: dst id a b
-- expect: z.f <- src.a transformation; z.b <- src.b; z.total <- src.a aggregation; z.n <- dst.b aggregation; z.ratio <- src.a aggregation, dst.b aggregation; z <- src.id join, dst.id join
CREATE SEMANTIC VIEW z TABLES (o AS src PRIMARY KEY (id) COMMENT = 'x', dst)
RELATIONSHIPS (r AS dst (id) REFERENCES o) FACTS (PRIVATE o.f AS a * 2) DIMENSIONS (o.b AS b)
METRICS (ratio AS o.total / dst.n, o.total AS SUM(o.f) WITH SYNONYMS = ('sum'), dst.n AS COUNT(b));

-- case: a query follows SEARCH_PATH
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- db.mart.m.a
CREATE TABLE mart.m (a INT);
ALTER SESSION SET SEARCH_PATH = '$current, db.mart';
INSERT INTO dst (a) SELECT a FROM m;

-- case: OUTPUT is a name outside T-SQL
-- table: runs id output
-- expect: runs.output <- runs.id
UPDATE runs SET output = id;

-- case: FINAL may stand inside a measure
-- expect: z.n <- t.b aggregation; z <- t.a sort, t.c filter
CREATE TABLE z AS SELECT n FROM t MATCH_RECOGNIZE (ORDER BY a MEASURES ABS((FINAL MAX(b))) AS n PATTERN (x+) DEFINE x AS c > 0);
