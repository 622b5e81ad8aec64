-- table: orders id amount cur status
-- table: rates cur rate
-- table: totals id total note

-- case: a table variable that is returned is the result
-- expect: o.code <- orders.status, rates.cur
CREATE FUNCTION codes() RETURNS @found TABLE (code varchar(9), PRIMARY KEY (code)) AS BEGIN
  INSERT @found SELECT status FROM orders
  INSERT INTO @found (code) SELECT cur FROM rates
  RETURN
END
GO
SELECT code INTO o FROM codes()

-- case: a cursor variable, a label and an appending SELECT
-- expect: totals.note <- orders.status transformation, rates.cur transformation
CREATE PROCEDURE p AS
DECLARE @c CURSOR, @s varchar(99)
SET @c = CURSOR FAST_FORWARD FOR SELECT status FROM orders
OPEN @c FETCH NEXT FROM @c INTO @s
SELECT @s += cur FROM rates
done: INSERT totals (note) VALUES (@s)
GO
EXEC p

-- case: UPDATE() in a trigger is a test
-- expect: totals.total <- orders.amount
CREATE TRIGGER t ON orders AFTER UPDATE AS
IF UPDATE(amount) INSERT totals (total) SELECT amount FROM inserted

-- case: sp_executesql takes and gives values
-- expect: totals.total <- orders.amount transformation, rates.rate transformation
DECLARE @a int = (SELECT amount FROM orders), @out int, @q nvarchar(max) = N'SELECT @y = @x * rate FROM rates'
EXEC sp_executesql @q, N'@x int, @y int OUTPUT', @x = @a, @y = @out OUTPUT
INSERT totals (total) VALUES (@out)

-- case: a table parameter has whatever columns its caller gives
-- expect: totals.total <- orders.amount
CREATE PROCEDURE p @rows dbo.Amounts READONLY AS INSERT totals (total) SELECT amount FROM @rows
GO
DECLARE @given dbo.Amounts
INSERT @given (amount) SELECT amount FROM orders
EXEC p @given

-- case: one ALTER ends where the next starts
-- expect: totals.id <- orders.id
ALTER TABLE totals ADD FOREIGN KEY (id) REFERENCES orders ON DELETE SET NULL ON UPDATE CASCADE
ALTER TABLE totals ADD more int ALTER TABLE totals ALTER COLUMN more bigint
INSERT totals (id) SELECT id FROM orders

-- case: an UPDATE may set a variable, and change the row that a cursor is at
-- expect: totals.total <- orders.amount
-- expect: totals.note <- rates.cur
-- expect: totals <- totals.id filter, totals filter
CREATE PROCEDURE p AS DECLARE @a int, @c char(3)
DECLARE k CURSOR LOCAL FOR SELECT id FROM totals FOR UPDATE OF total
UPDATE orders SET @a = amount, status = 'x'
SELECT @c = cur FROM rates
OPEN k FETCH k UPDATE totals SET total = @a, @c = note = @c WHERE CURRENT OF k

-- case: an inline function needs no parentheses
-- expect: o.rate <- rates.rate
CREATE FUNCTION f() RETURNS TABLE AS RETURN WITH x AS (SELECT rate FROM rates) SELECT rate FROM x
GO
SELECT rate INTO o FROM f()
