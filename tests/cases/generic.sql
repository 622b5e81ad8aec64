-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: identity after an aggregation is an aggregation, and a CTE's filter reaches the target
-- expect: z.total <- t.b aggregation; z <- t.c filter, t.a group_by
CREATE TABLE z AS WITH k AS (SELECT a, sum(b) AS s FROM t WHERE c > 0 GROUP BY a), m AS (SELECT s FROM k) SELECT s AS total FROM m;

-- case: an unused CTE and an unused column leave no edge
-- expect: z.a <- t.a
CREATE TABLE z AS WITH idle AS (SELECT x FROM u WHERE y = 1) SELECT a FROM (SELECT a, rank() OVER (ORDER BY b) AS r FROM t) s;

-- case: a CTE hides the table of its name, except in its own body
-- expect: z.a <- t.b
CREATE TABLE z AS WITH t AS (SELECT b AS a FROM t) SELECT a FROM t;

-- case: count(*) has a table but no column
-- expect: z.n <- t aggregation
CREATE TABLE z AS SELECT count(*) AS n FROM (SELECT a FROM t) s;

-- case: a table that gives only rows is still a source
-- expect: z.a <- t.a; z <- o join
CREATE TABLE z AS SELECT a FROM t CROSS JOIN o;

-- case: the right side of EXCEPT only filters
-- expect: z.a <- t.a; z <- t.a filter, u.x filter
CREATE TABLE z AS SELECT a FROM t EXCEPT SELECT x FROM u;

-- case: INTERSECT binds tighter than EXCEPT
-- expect: z.a <- t.a; z <- t.a filter, u.x filter, o.p filter
CREATE TABLE z AS SELECT a FROM t EXCEPT SELECT x FROM u INTERSECT SELECT p FROM o;

-- case: each branch of a union keeps its own transform
-- expect: z.a <- t.a, u.x transformation
CREATE TABLE z AS SELECT a FROM t UNION ALL SELECT x + 1 FROM u;

-- case: an outer join's USING key comes from the side that it keeps
-- expect: z.a <- u.a; z <- t.a join, u.a join
CREATE TABLE z AS SELECT a FROM t RIGHT JOIN u USING (a);

-- case: a scalar subquery's filter concerns only its column
-- expect: z.b <- t.b; z.m <- u.x aggregation, u.a filter, t.a filter
CREATE TABLE z AS SELECT b, (SELECT max(x) FROM u WHERE u.a = t.a) AS m FROM t;

-- case: the select list of EXISTS is not read
-- expect: z.b <- t.b; z <- u.y filter, t.c filter
CREATE TABLE z AS SELECT b FROM t WHERE EXISTS (SELECT x FROM u WHERE y = c);

-- case: ORDER BY prefers an output's name, and WHERE a column
-- expect: z.a <- t.b; z <- t.a filter, t.b sort
CREATE TABLE z AS SELECT b AS a FROM t WHERE a > 0 ORDER BY a LIMIT 5;

-- case: grouping sets and ordinals
-- expect: z.k <- t.a transformation; z.b <- t.b; z <- t.a group_by, t.b group_by, t.c group_by
CREATE TABLE z AS SELECT a + 1 AS k, b FROM t GROUP BY 1, ROLLUP (b, c);

-- case: LAG carries a value, and its keys only decide
-- expect: z.m <- t.a transformation, t.b window, t.c window
CREATE TABLE z AS SELECT lag(a) OVER (PARTITION BY b ORDER BY c) AS m FROM t;

-- case: a shape without rows carries no value
CREATE TABLE z AS SELECT * FROM t WHERE 1 = 0;

-- case: a star over an unknown table is a gap, and the table's edge stays
-- expect: z <- far
-- gap: z schema_unknown
CREATE TABLE z AS SELECT * FROM far;

-- case: a named column through a star over one unknown table is certain
-- expect: z.k <- far.k
CREATE TABLE z AS SELECT k FROM (SELECT * FROM (SELECT * FROM far) x) y;

-- case: a column of two unknown tables is ambiguous
-- expect: z.k <- far, near; z <- far.id join, near.id join
-- gap: z.k ambiguous_column
CREATE TABLE z AS SELECT k FROM far JOIN near USING (id);

-- case: a column that the known table lacks is the unknown one's
-- expect: z.b <- t.b; z.k <- far.k
CREATE TABLE z AS SELECT b, k FROM t, far;

-- case: a column that was qualified once is known to be that table's
-- expect: z.id <- far.id; z <- far.id join, near.ref join
CREATE TABLE z AS SELECT id FROM far JOIN near ON far.id = near.ref;

-- case: only the first side of a union of unknown stars has known names
-- expect: z.k <- far.k, near
-- gap: z.k schema_unknown
CREATE TABLE z AS SELECT k FROM (SELECT * FROM far UNION ALL SELECT * FROM near) s;

-- case: positions before and after an unknown star are certain
-- expect: t.a <- u.x; t.b <- far; t.c <- u.y
-- gap: t.b schema_unknown
INSERT INTO t SELECT x, far.*, y FROM far, u;

-- case: a column that the catalog lacks is a gap
-- expect: z.gone <- t
-- gap: z.gone unknown_column
CREATE TABLE z AS SELECT gone FROM t;

-- case: more values than known columns are not placed by guess
-- expect: o <- t.a, t.b, t.c
-- gap: o unknown_column
INSERT INTO o SELECT * FROM t;

-- case: a write that cannot be parsed puts its gap on its target
-- gap: o not_understood
INSERT INTO o SELECT a FROM t WHERE WHERE;

-- case: a template that was not compiled
-- gap: o not_compiled
INSERT INTO o SELECT a FROM {% if x %} t {% endif %};

-- case: chatter has no lineage, even where it cannot be parsed
GRANT whatever ON all the things TO them; CREATE INDEX i ON t (a); VACUUM (FULL, odd) t; COMMENT ON TABLE t IS 'x';

-- case: backticks
-- expect: z.a <- t.a
CREATE TABLE `z` AS SELECT `a` FROM `t`;

-- case: a comment of another dialect
-- expect: z.a <- t.a
CREATE TABLE z AS SELECT a # as Ada asked
FROM t // it's hers
;

-- case: what may be a division is a gap, and moves no column
-- gap: z not_understood
CREATE TABLE z AS SELECT a // b AS c,
b FROM t;

-- case: double quotes where a value can stand
-- expect: z.a <- t.a; z.c <- t.b
-- masked expect: z.a <- t.a; z.c <- t transformation
-- masked gap: z.c not_understood
CREATE TABLE z AS SELECT a, "b" AS c FROM t;

-- case: double quotes that the statement shows to be names
-- expect: z.c <- t.b
CREATE TABLE "z" AS SELECT "b" AS "c" FROM "t";

-- case: quoted columns that are joined or put in order are no values
-- table: qs k1 x y
-- table: qr k2
-- expect: z.c <- qs.x conditional, qs.y conditional; z <- qs.k1 join, qr.k2 join
CREATE TABLE z AS SELECT CASE WHEN "x" > "y" THEN 1 END AS c FROM "qs" JOIN "qr" ON "k1" = "k2";

-- case: a quoted column that is assigned may be a value
-- table: qt a b
-- expect: qt.a <- qt.b
-- masked gap: qt.a not_understood
-- masked expect: qt.a <- qt transformation
UPDATE "qt" SET "a" = "b";

-- case: a LIMIT that is read from a table decides the rows
-- table: src id a b
-- table: dst id a b
-- expect: z.a <- src.a; z <- dst.b filter
CREATE TABLE z AS SELECT a FROM src LIMIT (SELECT b FROM dst);
