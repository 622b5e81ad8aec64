-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: COLUMNS repeats its expression
-- expect: z.a <- t.a transformation; z.b <- t.b transformation
CREATE TABLE z AS SELECT COLUMNS('a|b') + 1 FROM t;

-- case: comprehensions and method calls
-- expect: z.l <- t.a transformation, t.a conditional, t.b conditional; z.w <- t.c transformation
CREATE TABLE z AS SELECT [c * 2 FOR c IN a IF c > b] AS l, c.lower() AS w FROM t;

-- case: the short PIVOT
-- expect: z.a <- t.a; z.x <- t.c aggregation, t.b conditional; z <- t.a group_by
CREATE TABLE z AS PIVOT t ON b IN ('x') USING sum(c);

-- case: the short UNPIVOT
-- expect: z.a <- t.a; z.v <- t.b, t.c; z <- t.b filter, t.c filter
CREATE TABLE z AS UNPIVOT t ON b, c INTO NAME n VALUE v;

-- case: a file as a table
-- expect: z.k <- trips.parquet
CREATE TABLE z AS FROM 'trips.parquet' SELECT k;

-- case: a USING key keeps its place
-- expect: t.a <- o.p; t.b <- o.q; t.c <- u.y; t <- o.q join, u.x join
INSERT INTO t SELECT * FROM o LEFT JOIN (SELECT y, x AS q FROM u) USING (q);

-- case: a filtered star, and COLUMNS unpacked and renamed
-- expect: z.x <- u.x; z.g <- u.x transformation, u.y transformation; z.new_a <- u.a
CREATE TABLE z AS SELECT * LIKE 'x%', greatest(*COLUMNS('x|y')) AS g, COLUMNS('(a)') AS 'new_\1' FROM u;

-- case: unnest of a struct
-- expect: z.m <- t.a; z.n <- t.b
CREATE TABLE z AS SELECT unnest(s) FROM (SELECT {'m': a, 'n': b} AS s FROM t);

-- case: a recursive unnest
-- expect: z.m <- t.a aggregation; z.n <- t.b aggregation
CREATE TABLE z AS SELECT unnest(l, recursive := true) FROM (SELECT list({'m': a, 'n': b}) AS l FROM t);

-- case: temp names a temporary table
-- expect: o.p <- t.a
CREATE TEMP TABLE w AS SELECT a FROM t; INSERT INTO o (p) SELECT a FROM temp.w;

-- case: a file whose name was masked is a gap
-- gap: z dynamic_sql
CREATE TABLE z AS SELECT a FROM '?';

-- case: an INSERT by position passes over a generated column
-- table: feed n m
-- expect: w.x <- feed.n; w.z <- feed.m; w.y <- w.x transformation
CREATE TABLE w (x int, y AS (x * 2), z int);
INSERT INTO w SELECT n, m FROM feed;

-- case: a table that is made anew loses its generated columns
-- table: feed n m
-- expect: w.x <- feed.n; w.y <- feed.m
CREATE TABLE w (x int, y AS (x * 2));
CREATE OR REPLACE TABLE w AS SELECT n AS x, m AS y FROM feed;

-- case: a variable and a table that are named in strings
-- table: feed n
-- table: caps most
-- expect: shares.part <- feed.n transformation, caps.most aggregation
SET VARIABLE top = (SELECT max(most) FROM caps);
CREATE TABLE shares AS SELECT n / getvariable('top') AS part FROM query_table('feed');

-- case: a star with LIKE, and unpacked COLUMNS
-- table: q shop q1 q2 r1 r2
-- expect: o.g <- q.r1 transformation, q.r2 transformation
-- expect: o.q1 <- q.q1
-- expect: o.q2 <- q.q2
CREATE TABLE o AS SELECT * LIKE 'q%', greatest(*COLUMNS('r.')) AS g FROM q;

-- case: unnest of a struct gives a column for each field
-- table: cus id name region status
-- expect: o.f <- cus.id
-- expect: o.n <- cus.name
-- expect: o.r <- cus.region
CREATE TABLE o AS SELECT unnest(s), #1 AS f FROM (SELECT id, struct_pack(n := name, r := region) s FROM cus);

-- case: COLUMNS renamed by a capture group
-- table: alt k b c
-- table: q shop q1 q2 r1 r2
-- expect: o <- alt join
-- expect: o.z1 <- q.q1
-- expect: o.z2 <- q.q2
CREATE TABLE o AS SELECT COLUMNS('q(\d)') AS 'z\1' FROM q POSITIONAL JOIN alt;

-- case: recursive unnest of a list of structs
-- table: itm id ord_id sku qty amt
-- expect: o.n <- itm.id sort, itm.qty aggregation
-- expect: o.s <- itm.id sort, itm.sku aggregation
CREATE TABLE o AS
SELECT unnest(l, recursive := true)
FROM (SELECT list({'s': sku, 'n': qty} ORDER BY id) l FROM itm);

-- case: a field added by struct_insert
-- table: cus id name region status
-- expect: o.n <- cus.name
-- expect: o.r <- cus.region
CREATE TABLE o AS
SELECT struct_extract(s, 'r') AS r, s['n'] AS n
FROM (SELECT struct_insert({'n': name}, r := region) s FROM cus);

-- case: temp names a temporary table
-- table: ord id cust amt ts status
-- table: tgt k a b
-- expect: tgt <- ord.cust group_by, ord.ts sort
-- expect: tgt.a <- ord.amt
CREATE TEMP TABLE w AS SELECT DISTINCT ON (cust) amt FROM ord ORDER BY ts;
UPDATE tgt SET a = w.amt FROM temp.w;

-- case: a star with NOT LIKE, GLOB and SIMILAR TO
-- expect: z.a <- t.a; z.b <- t.b
CREATE TABLE z AS SELECT * NOT LIKE '_', * GLOB 'a*', * SIMILAR TO 'b.*' FROM t;

-- case: a pattern after EXCLUDE is masked
-- expect: z.a <- t.a
-- masked gap: z dynamic_sql
-- masked expect: z <- t transformation
CREATE TABLE z AS SELECT * EXCLUDE (b) LIKE 'a%' FROM t;
