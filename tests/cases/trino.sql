-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: UNNEST of two arrays
-- expect: z.m <- t.a transformation; z.n <- t.b transformation; z <- t.a join, t.b join
CREATE TABLE z AS SELECT m, n FROM t CROSS JOIN UNNEST(a, b) AS w (m, n);

-- case: a row is named by its cast
-- expect: z.n <- t.b
CREATE TABLE z AS SELECT r.n FROM (SELECT CAST(ROW(a, b) AS ROW(m int, n int)) AS r FROM t);

-- case: WITH NO DATA
CREATE TABLE z WITH (format = 'ORC') AS SELECT a FROM t WITH NO DATA;

-- case: a star with a list of names
-- expect: z.m <- o.p; z.n <- o.q
CREATE TABLE z AS SELECT k.* AS (m, n) FROM o k;

-- case: a map built from two arrays
-- expect: z.v <- t.b
CREATE TABLE z AS SELECT v FROM t CROSS JOIN UNNEST(MAP(ARRAY[a], ARRAY[b])) AS w (k, v);

-- case: LATERAL without an alias
-- expect: z.m <- t.a transformation
CREATE TABLE z AS SELECT m FROM t CROSS JOIN LATERAL (SELECT a + 1 AS m);

-- case: a star takes a list of aliases
-- table: src b k a
-- expect: o.x <- src.b
-- expect: o.y <- src.k
-- expect: o.z <- src.a
CREATE TABLE o AS SELECT t.* AS (x, y, z) FROM src t;

-- case: UNNEST of a built map keeps keys and values apart
-- table: q shop q1 q2 r1 r2
-- expect: o.v <- q.q1, q.q2
CREATE TABLE o AS SELECT v FROM q CROSS JOIN UNNEST(MAP(ARRAY[r1, r2], ARRAY[q1, q2])) AS t (k, v);

-- case: a star over a row, with aliases
-- table: cus id name region status
-- expect: o.x <- cus.name
-- expect: o.y <- cus.region
CREATE TABLE o AS SELECT (r).* AS (x, y) FROM (SELECT ROW(name, region) r FROM cus);

-- case: subscripts of a built row and a built map
-- table: cus id name region status
-- expect: o.y <- cus.region
-- expect: o.z <- cus.id transformation
CREATE TABLE o AS
SELECT r[2] AS y, m['a'] AS z
FROM (SELECT ROW(name, region) r, MAP(ARRAY['a'], ARRAY[id]) m FROM cus);

-- case: a key of map_agg only chooses the value
-- table: lng shop mon amt
-- expect: o <- lng.shop group_by
-- expect: o.j <- lng.amt aggregation, lng.mon conditional
-- expect: o.shop <- lng.shop
CREATE TABLE o AS
SELECT shop, element_at(kv, 'jan') j
FROM (SELECT shop, map_agg(mon, amt) kv FROM lng GROUP BY shop);

-- case: a lateral subquery with no FROM and no alias
-- table: ord id cust amt ts status
-- table: tgt k a b
-- expect: tgt <- ord.id sort
-- expect: tgt.a <- ord.amt transformation
-- expect: tgt.b <- ord.ts transformation
INSERT INTO tgt (a, b)
SELECT x, date_diff('day', ts, current_date)
FROM "db"."public"."ORD" CROSS JOIN LATERAL (SELECT amt + 1 AS x) ORDER BY id OFFSET 1 LIMIT ALL;

-- case: MATCH_RECOGNIZE with SUBSET
-- table: ord id cust amt ts status
-- expect: o <- ord.amt filter, ord.cust group_by, ord.ts sort
-- expect: o.cust <- ord.cust
-- expect: o.low <- ord.amt aggregation
CREATE TABLE o AS
SELECT m.cust, low
FROM ord
MATCH_RECOGNIZE (PARTITION BY cust ORDER BY ts MEASURES LAST(d.amt) AS low PATTERN (s d+) SUBSET u = (s, d) DEFINE d
  AS amt < PREV(amt)) m;
