-- table: orders id amount cur status
-- table: rates cur rate
-- table: totals id total note

-- case: a function's argument hides a column
-- expect: o.usd <- orders.amount transformation, rates.rate transformation
-- expect: o.usd <- orders.cur filter, rates.cur filter
CREATE FUNCTION usd(amount FLOAT, cur TEXT) RETURNS FLOAT AS
'SELECT amount * r.rate FROM rates r WHERE r.cur = cur';
CREATE TABLE o AS SELECT usd(amount, cur) AS usd FROM orders;

-- case: a function may be a bare expression
-- expect: o.size <- orders.amount conditional
CREATE FUNCTION band(a FLOAT, b INT) RETURNS TEXT AS $$ CASE WHEN a > 9 THEN 'big' ELSE 'small' END $$;
CREATE TABLE o AS SELECT band(amount, id) AS size FROM orders;

-- case: a procedure that a block defines keeps its handler, and a loop reads a result set
-- expect: totals.total <- orders.amount
-- expect: totals <- orders filter
BEGIN
  CREATE PROCEDURE p() RETURNS TEXT AS
  DECLARE rows RESULTSET DEFAULT (SELECT id, amount FROM orders); c CURSOR FOR rows;
  BEGIN
    FOR r IN c DO LET a := r.amount; INSERT INTO totals (total) VALUES (:a); END FOR;
    SYSTEM$LOG_INFO('done');
  EXCEPTION WHEN OTHER THEN RETURN SQLERRM;
  END;
  CALL p();
END;
