-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: UNLOAD holds its query in a string
-- expect: s3://lake/out <- t.a, t.b filter
UNLOAD ('select a from t where b = ''x''') TO 's3://lake/out' IAM_ROLE 'role';

-- case: COPY
-- expect: o.q <- s3://lake/in
COPY o (q) FROM 's3://lake/in' IAM_ROLE 'role' GZIP;

-- case: a SUPER array
-- expect: z.f <- t.a transformation; z.i <- t.a transformation; z <- t.a join
CREATE TABLE z AS SELECT item.f, i FROM t k, k.a AS item AT i;

-- case: a table named with # is temporary
-- expect: o.p <- t.a
CREATE TABLE #w DISTKEY (a) AS SELECT a FROM t; INSERT INTO o SELECT a FROM #w;

-- case: REMOVE DUPLICATES
-- expect: u.a <- t.a; u.x <- t.b; u.y <- t.c; u <- t.a join, u.a join
MERGE INTO u USING t ON u.a = t.a REMOVE DUPLICATES;

-- case: APPEND goes by name
-- expect: t.a <- u.a
ALTER TABLE t APPEND FROM u IGNOREEXTRA FILLTARGET;

-- case: a late-binding view
-- expect: v.d <- t.a transformation
CREATE VIEW v AS SELECT dateadd(day, 1, a) AS d FROM public.t WITH NO SCHEMA BINDING;

-- case: APPROXIMATE
-- expect: z.n <- t.a aggregation
CREATE TABLE z AS SELECT APPROXIMATE COUNT(DISTINCT a) AS n FROM t;

-- case: EXCLUDE needs no brackets
-- expect: z.c <- t.c
CREATE TABLE z AS SELECT * EXCLUDE a, b FROM t;

-- case: UNNEST WITH OFFSET
-- expect: z.m <- t.a transformation; z <- t.a join
CREATE TABLE z AS SELECT m FROM t, UNNEST(t.a) WITH OFFSET AS w (m, i);

-- case: EXCLUDE takes a list without parentheses
-- table: tgt k a b
-- expect: o.k <- tgt.k
CREATE TABLE o AS SELECT * EXCLUDE a, b FROM tgt;

-- case: UNNEST WITH OFFSET and an alias list
-- table: ev id doc tags ts
-- expect: o <- ev.tags join
-- expect: o.id <- ev.id
-- expect: o.x <- ev.tags transformation
CREATE TABLE o AS SELECT x, id FROM ev e, UNNEST(e.tags) WITH OFFSET AS u (x, i);

-- case: a field of a built object
-- expect: z.k <- t.a
CREATE TABLE z AS SELECT v.k FROM (SELECT object('k', a, 'l', b) AS v FROM t);
