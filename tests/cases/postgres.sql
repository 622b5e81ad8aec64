-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: rows moved by a writing CTE
-- expect: o.p <- t.a; o.q <- t.b; o <- t.c filter; t <- t.c filter
WITH moved AS (DELETE FROM t WHERE c = 1 RETURNING *) INSERT INTO o SELECT a, b FROM moved;

-- case: a row subquery in SET
-- expect: o.p <- u.x, u.a filter, o.q filter; o.q <- u.y, u.a filter, o.q filter
UPDATE o SET (p, q) = (SELECT x, y FROM u WHERE a = q);

-- case: an upsert
-- expect: o.p <- t.a; o.q <- t.b, t.a transformation, o.q transformation
INSERT INTO o OVERRIDING SYSTEM VALUE SELECT a, b FROM t
ON CONFLICT ON CONSTRAINT k DO UPDATE SET q = o.q + excluded.p;

-- case: set-returning functions
-- expect: z.k <- t.a transformation; z.key <- t.b transformation; z.g <- t.c transformation; z <- t.a join, t.b join, t.c join
CREATE TABLE z AS SELECT e ->> 'k' AS k, j.key, g
FROM t, jsonb_array_elements(a -> 'items') e, jsonb_each(b) j, generate_series(1, c) g;

-- case: unnamed columns take the function's or column's name
-- expect: z.count <- t aggregation, t.c conditional; z.b <- t.b transformation; z.coalesce <- t.a transformation
CREATE TABLE z AS SELECT count(*) FILTER (WHERE c > 1), b::int, coalesce(a -> 'x', '1') FROM t;

-- case: an alias is not seen by its neighbours
-- expect: z.k <- t.a; z.m <- t transformation
-- gap: z.m unknown_column
CREATE TABLE z AS SELECT a AS k, k + 1 AS m FROM t;

-- case: quoted names that differ in case
-- table: twins id ID
-- expect: z.m <- twins.id; z.n <- twins.id transformation
CREATE TABLE z AS SELECT id AS m, "ID" + 1 AS n FROM twins;

-- case: lateral VALUES
-- expect: z.m <- t.a, t.b
CREATE TABLE z AS SELECT m FROM t CROSS JOIN LATERAL (VALUES (a), (b)) v (m);

-- case: a join in brackets
-- expect: z.a <- t.a, u.a; z <- t.a join, u.a join
CREATE TABLE z AS SELECT j.a FROM (t JOIN u USING (a)) j;

-- case: DISTINCT ON
-- expect: z.b <- t.b; z <- t.a group_by, t.a sort, t.c sort
CREATE TABLE z AS SELECT DISTINCT ON (a) b FROM t ORDER BY a, c DESC;

-- case: the search path
-- expect: db.work.z.a <- t.a
SET search_path TO work, public; CREATE TABLE z AS SELECT a FROM t;

-- case: a recursive view
-- expect: r.n <- t.a transformation
CREATE RECURSIVE VIEW r (n) AS SELECT a FROM t UNION ALL SELECT n + 1 FROM r;

-- case: a prepared statement, and EXPLAIN with and without ANALYZE
-- expect: o.p <- t.a; u.x <- t.b
PREPARE k (int) AS INSERT INTO o SELECT a, $1 FROM t; EXECUTE k (1);
EXPLAIN ANALYZE INSERT INTO u (x) SELECT b FROM t; EXPLAIN INSERT INTO u (y) SELECT c FROM t;

-- case: a DO block
-- expect: o.p <- t.a
DO $$ DECLARE v int; BEGIN SELECT a INTO v FROM t; INSERT INTO o VALUES (v, 1); END $$;

-- case: COPY to a file
-- expect: /srv/out.csv <- u.x
COPY t FROM STDIN; COPY u (x) TO '/srv/out.csv' WITH (FORMAT csv);

-- case: one variable is set to another
-- expect: o.p <- t.a
DO $$ DECLARE v int; w int; BEGIN SELECT a INTO v FROM t; w := v; INSERT INTO o (p) VALUES (w); END $$;

-- case: what an INSERT returns is read from its table
-- expect: o.p <- t.a; u.x <- o.p
WITH added AS (INSERT INTO o (p) SELECT a FROM t RETURNING p) INSERT INTO u (x) SELECT p FROM added;

-- case: under RECURSIVE a CTE may read a later one
-- expect: o.p <- u.x
WITH RECURSIVE early AS (SELECT * FROM late), late AS (SELECT x FROM u) INSERT INTO o (p) SELECT x FROM early;

-- case: arrays count from one
-- expect: z.m <- t.a
CREATE TABLE z AS SELECT (ARRAY[a, b])[1] AS m FROM t;

-- case: a path into a built object
-- expect: z.m <- t.b transformation
CREATE TABLE z AS SELECT j #>> '{n}' AS m FROM (SELECT jsonb_build_object('m', a, 'n', b) AS j FROM t) s;

-- case: a record's star in VALUES
-- expect: t.a <- u.a; t.b <- u.x; t.c <- u.y
DO $$ DECLARE r record; BEGIN SELECT * INTO r FROM u; INSERT INTO t VALUES (r.*); END $$;

-- case: trim is named btrim
-- expect: z.btrim <- t.a transformation
CREATE TABLE z AS SELECT trim(a) FROM t;

-- case: set_config and RESET change the search path
-- expect: db.work.z.a <- t.a; o.p <- t.b
SELECT set_config('search_path', 'work', false); CREATE TABLE z AS SELECT a FROM public.t;
RESET search_path; INSERT INTO o (p) SELECT b FROM t;

-- case: the star of a set-returning function
-- expect: z.key <- t.a transformation; z.value <- t.a transformation; z <- t.a join
CREATE TABLE z AS SELECT (jsonb_each_text(a)).* FROM t;

-- case: a table made ON COMMIT DROP hides another only until then
-- expect: o.p <- u.x; o.q <- t.a
BEGIN; CREATE TEMP TABLE t ON COMMIT DROP AS SELECT x AS a FROM u; INSERT INTO o (p) SELECT a FROM t; COMMIT;
INSERT INTO o (q) SELECT a FROM t;

-- case: a generated column outlasts TRUNCATE, and follows renames
-- table: feed n
-- expect: boxes.side <- feed.n; boxes.area <- boxes.side transformation
CREATE TABLE crates (id int GENERATED ALWAYS AS IDENTITY, w int, area int GENERATED ALWAYS AS (w * w) STORED);
TRUNCATE crates;
INSERT INTO crates (w) SELECT n FROM feed;
ALTER TABLE crates RENAME w TO side;
ALTER TABLE crates RENAME TO boxes;

-- case: a value passes through a temporary table's generated column
-- table: feed n
-- expect: doubled.twice <- feed.n transformation
CREATE TEMP TABLE w (x int, twice int GENERATED ALWAYS AS (x * 2) STORED);
INSERT INTO w (x) SELECT n FROM feed;
CREATE TABLE doubled AS SELECT twice FROM w;

-- case: an added generated column
-- table: feed n
-- expect: feed.total <- feed.n transformation, feed.m transformation
ALTER TABLE feed ADD m int, ADD total int GENERATED ALWAYS AS (n + m) STORED;

-- case: a built JSON object is picked apart by key and by path
-- table: cus id name region status
-- expect: o.n <- cus.name transformation
-- expect: o.r <- cus.region transformation
CREATE TABLE o AS
SELECT j ->> 'n' AS n, j #>> '{r}' AS r
FROM (SELECT jsonb_build_object('n', name, 'r', region) j FROM cus) z;

-- case: a row variable is inserted by position
-- table: tgt k a b
-- table: src b k a
-- table: alt k b c
-- expect: alt.c <- src.a
-- expect: tgt.a <- src.k
-- expect: tgt.b <- src.a
-- expect: tgt.k <- src.b
DO $$ DECLARE r src%ROWTYPE; BEGIN
SELECT * INTO STRICT r
FROM src LIMIT 1;
INSERT INTO tgt VALUES (r.*);
EXECUTE 'INSERT INTO alt (c) VALUES ($1)' USING r.a; END $$;

-- case: the names of columns with no alias
-- table: ord id cust amt ts status
-- table: itm id ord_id sku qty amt
-- expect: o.array <- ord.id transformation
-- expect: o.btrim <- ord.status transformation
-- expect: o.case <- ord.cust transformation, ord.id conditional
-- expect: o.coalesce <- ord.amt transformation
-- expect: o.extract <- ord.ts transformation
-- expect: o.sku <- itm.sku
-- expect: o.ts <- ord.ts transformation
CREATE TABLE o AS
SELECT coalesce(amt, 0), CASE WHEN id > 0 THEN cust END, ARRAY[id], (SELECT sku FROM itm LIMIT 1), ts::date,
  trim(status), extract(year FROM ts)
FROM ord;

-- case: SET LOCAL ends with its transaction
-- table: ord id cust amt ts status
-- table: tgt k a b
-- table: db.stg.ord amt
-- expect: tgt.a <- db.stg.ord.amt
-- expect: tgt.b <- ord.amt
BEGIN;
SET LOCAL search_path = stg;
INSERT INTO public.tgt (a) SELECT amt FROM ord;
COMMIT;
INSERT INTO tgt (b) SELECT amt FROM ord;

-- case: set-returning functions in the select list
-- table: ev id doc tags ts
-- expect: o <- ev.doc join, ev.id join, ev.tags join
-- expect: o.g <- ev.id transformation
-- expect: o.key <- ev.doc transformation
-- expect: o.unnest <- ev.tags transformation
-- expect: o.value <- ev.doc transformation
CREATE TABLE o AS SELECT (jsonb_each_text(doc)).*, unnest(tags), generate_series(1, id) g FROM ev;

-- case: a row cast to a table's type
-- table: ord id cust amt ts status
-- table: tgt k a b
-- expect: o.a <- ord.amt
-- expect: o.f2 <- ord.cust
CREATE TABLE o AS SELECT (ROW(id, amt, ts)::tgt).a, (ROW(id, cust)).f2 FROM ord;

-- case: keys picked from and removed from a row's JSON
-- table: tgt k a b
-- expect: o.x <- tgt.a transformation
-- expect: o.y <- tgt.a transformation, tgt.k transformation
CREATE TABLE o AS SELECT to_jsonb(t) ->> 'a' AS x, to_jsonb(t) - 'b' AS y FROM tgt t;

-- case: RETURNING fills a variable
-- table: tgt k a b
-- table: src b k a
-- expect: src <- src.k filter
-- expect: tgt <- src.k filter
-- expect: tgt.b <- src.a
DO $$ DECLARE v int;
BEGIN DELETE FROM src WHERE k = 1 RETURNING a INTO v;
IF FOUND THEN UPDATE tgt SET b = v;
END IF;
END $$ LANGUAGE plpgsql;

-- case: RESET restores the search path
-- table: ord id cust amt ts status
-- table: db.stg.ord amt
-- expect: o.amt <- ord.amt
SET search_path = "$user", stg;
RESET search_path;
CREATE TABLE o AS SELECT amt FROM ord;

-- case: set_config changes the search path
-- table: ord id cust amt ts status
-- table: db.stg.ord amt
-- expect: o.amt <- db.stg.ord.amt
SELECT pg_catalog.set_config('search_path', 'stg', false);
CREATE TABLE public.o AS SELECT amt FROM ord;

-- case: SELECT INTO inside parentheses
-- table: tgt k a b
-- table: src b k a
-- expect: o <- src.a filter, src.b filter, tgt.a filter, tgt.a sort, tgt.b filter
-- expect: o.a <- tgt.a
-- expect: o.b <- tgt.b
(SELECT a, b INTO o FROM tgt) EXCEPT ALL (SELECT a, b FROM src) ORDER BY 1;

-- case: keys are removed in a chain, and after a cast
-- expect: z.v <- t.c transformation; z.w <- t.b transformation
CREATE TABLE z AS SELECT (to_jsonb(t) - 'a') - 'b' AS v, row_to_json(t)::jsonb - 'a' - 'c' AS w FROM t;

-- case: a string that is subtracted from a column may be a value, so it is masked
-- expect: z.v <- t.b transformation, t.c transformation
-- masked gap: z.v dynamic_sql
-- masked expect: z.v <- t transformation
CREATE TABLE z AS SELECT d - 'a' AS v FROM (SELECT to_jsonb(t) AS d FROM t) s;

-- case: an ordinal before ON CONFLICT
-- expect: o.p <- t.a; o.q <- t.b; o <- t.a sort, t.b sort
INSERT INTO o SELECT a, b FROM t ORDER BY a, 2 ON CONFLICT DO NOTHING;

-- case: a search path that does not look like a name
-- expect: z.a <- t.a
-- masked gap: ? dynamic_sql
-- masked expect: z.a <- t.a
SET search_path TO 'a b'; CREATE TABLE public.z AS SELECT a FROM public.t;

-- case: a quoted table name with a dot in it is one part
-- table: db.public."x.y" k v
-- expect: "x.y".v <- t.b; z.k <- "x.y".k
UPDATE "x.y" SET v = (SELECT b FROM t); CREATE TABLE z AS SELECT public."x.y".k FROM db.public."x.y";

-- case: set_config changes the search path from any place in the list
-- table: db.stg.paths a
-- expect: db.stg.z.a <- db.stg.paths.a
SELECT set_config('role', 'x', false), set_config('search_path', 'stg', false); CREATE TABLE z AS SELECT a FROM paths;

-- case: a search path that the log does not show is a gap
-- gap: ? dynamic_sql
SELECT set_config('search_path', $1, false);

-- case: an attached partition has its own order of columns
-- table: src id a b
-- table: dst id a b
-- expect: dst.b <- src.id; dst.a <- src.a; dst.id <- src.b
CREATE TABLE part (b int, a int, id int);
ALTER TABLE ONLY dst ATTACH PARTITION part DEFAULT;
INSERT INTO part SELECT * FROM src;

-- case: a child with no column of its own is a partition
-- table: src id a b
-- table: dst id a b
-- expect: dst.id <- src.id; dst.a <- src.a; dst.b <- src.b
CREATE TABLE part (CHECK (a > 1)) INHERITS (dst);
INSERT INTO part SELECT * FROM src;

-- case: a child with more columns adds its rows to its parent
-- table: src id a b
-- table: dst id a b
-- expect: dst.id <- child.id; dst.a <- child.a; dst.b <- child.b
CREATE TABLE child (x int) INHERITS (dst);

-- case: a new type is lineage only where it reads another column
-- table: src id a b
-- table: dst id a b
-- expect: dst.b <- dst.a transformation, dst.id transformation
ALTER TABLE dst ALTER a TYPE text USING a::text, ALTER COLUMN b TYPE int USING a + id;

-- case: parameters need no spaces, and RETURNING may rename OLD and NEW
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- src.a
INSERT INTO dst (a,b,id) SELECT a,$1,$2 FROM src RETURNING WITH (OLD AS o, NEW AS n) o.a, n.a;

-- case: a distribution after the query is an option
-- table: src id a b
-- table: dst id a b
-- expect: z.a <- src.a
CREATE TABLE z AS SELECT a FROM src DISTRIBUTED BY (a);

-- case: a built-in function that runs the query in a string is a gap
-- table: src id a b
-- expect: z.a <- src.a
-- gap: z.x dynamic_sql
CREATE TABLE z AS SELECT a, query_to_xml('select b from other', true, true, '') AS x FROM src;
