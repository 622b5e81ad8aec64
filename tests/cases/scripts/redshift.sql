-- table: orders id amount cur status

-- case: a procedure selects into a variable that is named first
-- expect: totals.total <- orders.amount aggregation
CREATE PROCEDURE p(INOUT top int) NONATOMIC AS $$
BEGIN SELECT INTO top max(amount) FROM orders; INSERT INTO totals (total) VALUES (top); END;
$$ LANGUAGE plpgsql SECURITY INVOKER;
CALL p(0);
