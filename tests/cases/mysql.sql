-- table: t a b c
-- table: u a x y
-- table: o p q

-- case: an UPDATE of two tables
-- expect: t.b <- u.x; u.y <- t.c; t <- t.a join, u.a join; u <- t.a join, u.a join
UPDATE t JOIN u ON t.a = u.a SET t.b = u.x, y = c;

-- case: ON DUPLICATE KEY UPDATE
-- expect: o.p <- t.a; o.q <- t.b, t.a transformation, t.c transformation
INSERT INTO o SELECT a, b FROM t ON DUPLICATE KEY UPDATE q = VALUES(p) + c;

-- case: a DELETE with a join
-- expect: t <- t.a join, u.a join
DELETE t FROM t JOIN u ON t.a = u.a;

-- case: declared columns come before the selected ones
-- expect: z.a <- t.a
CREATE TABLE z (id int, KEY by_id (id)) SELECT a FROM t;

-- case: JSON_TABLE
-- expect: z.x <- t.a transformation; z <- t.a join
CREATE TABLE z AS SELECT j.x FROM t, JSON_TABLE(a, '$[*]' COLUMNS (x int PATH '$.x')) j;

-- case: FIRST and AFTER move the places of columns
-- expect: w.z <- t.a; w.x <- t.b; w.n <- t.c; w.y <- t.a
CREATE TABLE w (x INT, y INT); ALTER TABLE w ADD z INT FIRST, ADD n INT AFTER x; INSERT INTO w SELECT a, b, c, a FROM t;

-- case: mysqldump defines a view in versioned comments
-- table: feed n m
-- expect: v.x <- feed.n
/*!50503 SET NAMES utf8mb4 */;
/*!50001 CREATE VIEW `v` AS SELECT 1 AS `x`*/;
/*!50001 DROP VIEW IF EXISTS `v`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`root`@`localhost` SQL SECURITY DEFINER */
/*!50001 VIEW `v` AS select `feed`.`n` AS `x` from `feed` */;

-- case: PREPARE from a variable, known and unknown
-- table: feed n m
-- expect: kept.n <- feed.n
-- gap: ? dynamic_sql
SET @s = 'CREATE TABLE kept AS SELECT n FROM feed';
PREPARE p FROM @s; EXECUTE p;
PREPARE p FROM @other; EXECUTE p;

-- case: a row alias renames the proposed columns
-- table: feed n
-- table: kept x y z
-- expect: kept.y <- feed.n aggregation; kept.z <- feed.n aggregation
INSERT INTO kept (x, y) VALUES (1, (SELECT MAX(n) FROM feed)) AS new (p, q) ON DUPLICATE KEY UPDATE z = q;

-- case: INTO OUTFILE names its file
-- expect: /tmp/x <- t.a
SELECT a FROM t INTO OUTFILE '/tmp/x';

-- case: an alias in a string without AS cannot be told from a value
-- expect: z.total <- t.a; z.b <- t.b
-- masked gap: z dynamic_sql
-- masked expect: z.b <- t.b; z <- t transformation
CREATE TABLE z AS SELECT a 'total', b FROM t;

-- case: a masked alias costs nothing where columns go by position
-- expect: o.p <- t.a; o.q <- t.b
INSERT INTO o SELECT a 'total', b 'net' FROM t;

-- case: a variable carries a value to the next row
-- table: src id a b
-- table: dst id a b
-- expect: z.prev <- src.id transformation; z.cur <- src.id transformation
CREATE TABLE z AS SELECT @prev := @cur AS prev, @cur := id AS cur FROM src;
