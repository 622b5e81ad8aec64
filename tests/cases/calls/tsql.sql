-- table: sales id amount cur
-- table: rates cur rate
-- table: totals id amount

-- case: named and OUTPUT arguments
-- expect: totals.amount <- rates.rate; totals <- rates.cur filter, sales.cur filter
CREATE PROCEDURE rate_of @unused int = 0, @cur char(3), @rate money OUTPUT AS SELECT @rate = rate FROM rates WHERE cur = @cur
GO
DECLARE @c char(3) = (SELECT max(cur) FROM sales), @r money, @status int
EXEC @status = [rate_of] @cur = @c, @rate = @r OUTPUT
INSERT INTO totals (amount) VALUES (@r)

-- case: INSERT takes the rows that a procedure returns
-- expect: totals.id <- sales.id; totals.amount <- sales.amount
CREATE PROCEDURE report AS SELECT id, amount FROM sales
GO
INSERT INTO totals EXEC report

-- case: an inline table function names its columns by its query
-- expect: z.rate <- rates.rate; z <- rates.cur filter, sales.cur filter
CREATE FUNCTION rates_in (@cur char(3)) RETURNS TABLE AS RETURN (SELECT rate FROM rates WHERE cur = @cur)
GO
SELECT r.* INTO z FROM sales s CROSS APPLY [public].rates_in(s.cur) r

-- case: inserted is the trigger's table
-- expect: totals.amount <- sales.amount
CREATE TRIGGER copied ON sales AFTER INSERT AS INSERT INTO totals (amount) SELECT amount FROM inserted

-- case: an INSTEAD OF trigger takes the rows
-- expect: totals.amount <- rates.rate, sales.amount
CREATE TRIGGER diverted ON sales INSTEAD OF INSERT AS INSERT INTO totals (amount) SELECT amount FROM inserted
GO
INSERT INTO sales (amount) SELECT rate FROM rates

-- case: the server's own procedures move no data
EXEC sys.sp_addextendedproperty @name = N'Description', @value = N'The sales'
