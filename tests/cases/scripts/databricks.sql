-- table: orders id amount cur status

-- case: a procedure loops over a query
-- expect: totals.total <- orders.amount transformation
-- expect: totals <- orders filter
CREATE PROCEDURE p(IN factor INT DEFAULT 2) LANGUAGE SQL SQL SECURITY INVOKER COMMENT 'x' AS BEGIN
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END;
  sums: FOR r AS SELECT id, amount FROM orders DO
    INSERT INTO totals (total) VALUES (r.amount * factor);
  END FOR sums;
END;
CALL p();
