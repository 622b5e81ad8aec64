-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: UPDATE names an alias from its FROM
-- expect: t.b <- t.b transformation, u.x transformation; t <- t.a join, u.a join
UPDATE k SET b += u.x FROM t k JOIN u ON k.a = u.a;

-- case: UPDATE through a CTE
-- expect: t.a <- t.b
WITH k AS (SELECT a AS m, b FROM t) UPDATE k SET m = b;

-- case: OUTPUT INTO
-- expect: t.a <- t.b; o.p <- t.a
UPDATE TOP (1) t SET a = b OUTPUT inserted.a INTO o (p);

-- case: SELECT INTO a temporary table
-- expect: o.p <- t.a; o.q <- t.b transformation
SELECT m = a, DATEPART(yy, b) AS y INTO #w FROM t WITH (NOLOCK); INSERT o SELECT * FROM #w;

-- case: scalar and table variables
-- expect: o.p <- t.a aggregation; o.q <- u.x
DECLARE @v int, @rows TABLE (m int); SELECT @v = max(a) FROM t;
INSERT @rows SELECT x FROM u; INSERT INTO o SELECT @v, m FROM @rows;

-- case: APPLY
-- expect: o.p <- t.a transformation; o.q <- t.b transformation; o <- t.a join, t.b join
INSERT o SELECT j.x, s.value FROM t CROSS APPLY OPENJSON(a) WITH (x int '$.x') j CROSS APPLY STRING_SPLIT(b, ',') s;

-- case: an identity column takes no position
-- expect: o.p <- t.a
CREATE TABLE #w (n int IDENTITY, m int); INSERT #w SELECT a FROM t; INSERT o (p) SELECT m FROM #w;

-- case: UPDATE through a CTE over two tables
-- expect: u.x <- t.b; u <- t.a join, u.a join
WITH k AS (SELECT u.x AS m, t.b AS n FROM t JOIN u ON t.a = u.a) UPDATE k SET m = n;

-- case: too few values are placed only where the names agree
-- expect: t.c <- u.y; t <- u.x
-- gap: t unknown_column
INSERT t SELECT x, y AS c FROM u;

-- case: a string as an alias, and sp_rename
-- expect: z.n <- t.a
SELECT 'm' = a INTO w FROM t; EXEC sp_rename 'public.w', 'z'; EXEC sp_rename 'z.m', 'n', 'COLUMN';

-- case: FETCH goes by position
-- expect: o.p <- t.b
DECLARE k CURSOR FOR SELECT a, b FROM t; OPEN k; FETCH NEXT FROM k INTO @m, @n; INSERT o (p) VALUES (@n);

-- case: BULK INSERT loads a file
-- table: feed n
-- expect: feed.n <- /srv/feed.csv
BULK INSERT feed FROM '/srv/feed.csv' WITH (FIRSTROW = 2);

-- case: a computed column, beside a period's
-- expect: w.y <- w.x transformation
CREATE TABLE w (x int, y AS x * 2 PERSISTED, since datetime2 GENERATED ALWAYS AS ROW START);

-- case: both ways to run the statement in a variable
-- table: feed n m
-- expect: kept.x <- feed.n; kept.y <- feed.m
DECLARE @s NVARCHAR(MAX) = N'INSERT kept (x) SELECT n FROM feed';
EXEC (@s);
SET @s = N'INSERT kept (y) SELECT m FROM feed'
EXEC sp_executesql @s, N'@k int', 1;

-- case: UPDATE through a CTE
-- table: tgt k a b
-- table: src b k a
-- expect: tgt <- src.k join, tgt.k join
-- expect: tgt.a <- src.b
WITH c AS (SELECT t.a AS x, s.b AS y FROM tgt t JOIN src s ON s.k = t.k) UPDATE c SET x = y;

-- case: a positional INSERT skips an IDENTITY column
-- table: ord id cust amt ts status
-- table: tgt k a b
-- expect: tgt.a <- ord.amt
-- expect: tgt.k <- ord.id
CREATE TABLE #w (n INT IDENTITY, x INT, y INT);
INSERT #w SELECT id, amt FROM ord;
INSERT TOP (5) INTO tgt (k, a) SELECT x, y FROM #w OPTION (MAXDOP 1);

-- case: FETCH fills variables by position
-- table: ord id cust amt ts status
-- table: tgt k a b
-- expect: tgt.a <- ord.id
-- expect: tgt.k <- ord.amt
BEGIN TRY DECLARE @a INT, @b INT;
DECLARE c CURSOR LOCAL FOR SELECT id, amt FROM ord;
OPEN c;
FETCH NEXT FROM c INTO @a, @b;
WHILE @@FETCH_STATUS = 0 BEGIN INSERT tgt (k, a) VALUES (@b, @a);
FETCH NEXT FROM c INTO @a, @b;
END END TRY BEGIN CATCH THROW;
END CATCH;

-- case: a string as an alias, over CROSS APPLY of VALUES
-- table: q shop q1 q2 r1 r2
-- expect: o.x <- q.q1, q.q2
-- expect: o.y z <- q.r1 transformation, q.r2 transformation, q.shop conditional
SELECT 'x' = v.x, IIF(shop = 'a', r1, r2) [y z] INTO o
FROM q FOR SYSTEM_TIME AS OF '2025' CROSS APPLY (VALUES (q1), (q2)) v (x);

-- case: sp_rename of a table and of a column
-- table: ord id cust amt ts status
-- expect: o.x <- ord.amt
SELECT amt INTO w FROM ord;
EXEC sp_rename 'public.w', 'o';
EXEC sp_rename 'public.o.amt', 'x', 'COLUMN';

-- case: UPDATE through a derived table
-- table: ord id cust amt ts status
-- table: tgt k a b
-- expect: tgt <- ord.id join, tgt.k join
-- expect: tgt.a <- ord.amt
UPDATE x SET a = v FROM (SELECT t.a, r.amt v FROM tgt t JOIN ord r ON r.id = t.k) x;

-- case: XML nodes and value
-- table: ev id doc tags ts
-- expect: o <- ev.doc join
-- expect: o.x <- ev.doc transformation
SELECT n.c.value('@a', 'int') x INTO o FROM ev CROSS APPLY doc.nodes('/r') n (c);

-- case: names in strings after TOP
-- expect: z.m <- t.a; z.n <- t.b
SELECT TOP (5) 'm' = a, N'n' = b INTO z FROM t;

-- case: TOP 0 copies a shape
SELECT TOP 0 a INTO z FROM t; SELECT TOP (0) a INTO w FROM t;

-- case: a value that WHILE assigns reaches its next round
-- table: looped a
-- expect: z.v <- looped.a aggregation
DECLARE @v int;
WHILE @v IS NULL BEGIN
  INSERT INTO z (v) SELECT @v
  SELECT @v = max(a) FROM looped
END

-- case: a synonym is its table until it is dropped
-- table: src id a b
-- table: dst id a b
-- expect: z.a <- src.a; y.a <- other.a
CREATE SYNONYM other FOR src;
SELECT a INTO z FROM other;
DROP SYNONYM other;
SELECT a INTO y FROM other;

-- case: SWITCH moves rows
-- table: src id a b
-- table: dst id a b
-- expect: dst.id <- src.id; dst.a <- src.a; dst.b <- src.b
ALTER TABLE src SWITCH PARTITION 1 TO dst PARTITION 3;

-- case: a history table is filled by its table
-- table: src id a b
-- table: dst id a b
-- expect: dst.id <- src.id; dst.a <- src.a; dst.b <- src.b
ALTER TABLE src SET (SYSTEM_VERSIONING = ON (HISTORY_TABLE = dst));

-- case: the Query Store lists the parameters first
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- src.a; dst <- src.b filter
(@least numeric(18,2),@n int)INSERT INTO dst (a) SELECT a FROM src WHERE b > @least

-- case: a temporary target qualifies its own columns
-- table: src id a b
-- table: dst id a b
-- expect: z.a <- src.b, src.id filter, dst.id filter
SELECT id, NULL AS a INTO #w FROM dst;
UPDATE #w SET a = (SELECT b FROM src WHERE id = #w.id);
SELECT a INTO z FROM #w;

-- case: a view's option is no CTE
-- table: src a
-- expect: z.a <- src.a
CREATE VIEW z WITH SCHEMABINDING AS (SELECT a FROM src);
