-- table: orders id amount cur status
-- table: rates cur rate
-- table: totals id total note

-- case: BULK COLLECT and FORALL keep the fields apart
-- expect: totals.id <- orders.id
-- expect: totals.total <- orders.amount
CREATE PROCEDURE p IS
  TYPE pair IS RECORD (k NUMBER, v NUMBER);
  TYPE pairs IS TABLE OF pair INDEX BY PLS_INTEGER;
  l pairs;
BEGIN
  SELECT id, amount BULK COLLECT INTO l FROM orders;
  FORALL i IN 1 .. l.COUNT SAVE EXCEPTIONS INSERT INTO totals (id, total) VALUES (l(i).k, l(i).v);
  dbms_output.put_line(SQL%ROWCOUNT || $$PLSQL_UNIT);
END p;
CALL p();

-- case: a record is inserted whole, and an element keeps the others
-- expect: totals.total <- orders.amount, rates.rate
-- expect: totals.note <- orders.status
DECLARE
  TYPE numbers IS TABLE OF NUMBER;
  l numbers := numbers();
  t totals%ROWTYPE;
BEGIN
  l.EXTEND(2);
  SELECT status, amount INTO t.note, l(1) FROM orders;
  SELECT rate INTO t.total FROM rates;
  l(2) := t.total;
  t.total := l(1);
  INSERT INTO totals VALUES t;
END;

-- case: a column hides a variable, unless that is qualified
-- expect: totals.id <- orders.id
-- expect: totals.total <- rates.rate
CREATE PROCEDURE p (id NUMBER) AS BEGIN INSERT INTO totals (id, total) SELECT id, p.id FROM orders; END;
DECLARE r NUMBER; BEGIN SELECT rate INTO r FROM rates; p(r); END;

-- case: a package's members share its variables and cursors
-- expect: totals.total <- orders.amount transformation, rates.rate transformation
CREATE PACKAGE etl AS g_rate NUMBER; c_tag CONSTANT VARCHAR2(9) := 'x'; PROCEDURE run; END etl;
CREATE PACKAGE BODY etl AS
  CURSOR all_orders IS SELECT amount FROM orders;
  PROCEDURE look_up;
  FUNCTION usd (a NUMBER) RETURN NUMBER IS BEGIN RETURN a * etl.g_rate; END;
  PROCEDURE look_up IS BEGIN SELECT rate INTO g_rate FROM rates; END look_up;
  PROCEDURE run IS BEGIN
    look_up;
    FOR r IN all_orders LOOP INSERT INTO totals (total, note) VALUES (usd(r.amount), c_tag); END LOOP;
  END;
END etl;
BEGIN etl.run; END;

-- case: local routines see the variables of their block, and hide some
-- expect: totals.id <- orders.id
-- expect: totals.total <- orders.amount transformation, rates.rate transformation
DECLARE
  k NUMBER; a NUMBER; r NUMBER;
  FUNCTION usd (k NUMBER) RETURN NUMBER IS BEGIN RETURN k * r; END;
  PROCEDURE look_up (found OUT NUMBER) IS BEGIN SELECT rate INTO found FROM rates; END;
BEGIN
  SELECT id, amount INTO k, a FROM orders;
  look_up(found => r);
  a := usd(a);
  INSERT INTO totals (id, total) VALUES (k, a);
END;

-- case: a package's constant is no column, and a function needs no parentheses
-- expect: o.a <- feed.a
-- expect: o.r <- rates.rate transformation
CREATE PACKAGE BODY fx AS
  FUNCTION latest RETURN NUMBER IS r NUMBER; BEGIN SELECT rate INTO r FROM rates; RETURN r; END;
END;
BEGIN INSERT INTO o (a, r, c) SELECT a, fx.latest, settings.c_tag FROM feed; END;

-- case: bind variables go by position
-- expect: totals.id <- orders.id
-- expect: totals.total <- orders.amount
DECLARE k NUMBER; a NUMBER; c SYS_REFCURSOR; BEGIN
  OPEN c FOR 'SELECT id, amount FROM orders';
  FETCH c INTO k, a;
  EXECUTE IMMEDIATE 'INSERT INTO totals (id, total) VALUES (:a, :k)' USING k, IN a;
END;

-- case: a compound trigger's sections share its variables
-- expect: totals.total <- orders.amount
CREATE TRIGGER t FOR INSERT ON orders COMPOUND TRIGGER
  kept NUMBER;
  AFTER EACH ROW IS BEGIN kept := :NEW.amount; END AFTER EACH ROW;
  AFTER STATEMENT IS BEGIN INSERT INTO totals (total) VALUES (kept); END AFTER STATEMENT;
END t;

-- case: PIPE ROW adds to the result
-- expect: o.amount <- orders.amount
CREATE FUNCTION amounts RETURN order_rows PIPELINED IS BEGIN
  FOR r IN (SELECT id, amount FROM orders) LOOP PIPE ROW (r); END LOOP;
  RETURN;
END;
CREATE TABLE o AS SELECT amount FROM TABLE(amounts());

-- case: SET ROW writes each field
-- expect: totals.id <- orders.id
-- expect: totals.total <- orders.amount
-- expect: totals <- totals.note filter
DECLARE r totals%ROWTYPE; BEGIN
  SELECT id, amount, NULL INTO r FROM orders;
  UPDATE totals SET ROW = r WHERE note IS NULL;
END;
