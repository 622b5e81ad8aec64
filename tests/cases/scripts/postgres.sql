-- table: orders id amount cur status
-- table: rates cur rate
-- table: totals id total note

-- case: a block runs the statement in a variable, until that is added to
-- expect: kept.id <- orders.id
-- gap: kept dynamic_sql
DO $$ DECLARE q text := 'CREATE TABLE kept AS SELECT id FROM orders';
BEGIN EXECUTE q; q := q || current_user; EXECUTE q; END $$;

-- case: an argument that only chooses a result is conditional, and an unused one is no source
-- expect: o.size <- orders.amount conditional, orders.status conditional
CREATE FUNCTION band(numeric, text, int) RETURNS text AS $$
BEGIN
  IF $1 > 100 THEN RETURN 'big'; ELSIF $2 = 'open' THEN RETURN 'soon'; END IF;
  RETURN 'small';
END $$ LANGUAGE plpgsql;
CREATE TABLE o AS SELECT band(amount, status, id) AS size FROM orders;

-- case: what ends a loop decides its result
-- expect: o.n <- orders.amount conditional
CREATE FUNCTION steps(top int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE n int := 0;
BEGIN LOOP n := n + 1; EXIT WHEN n > top; END LOOP; RETURN n; END $$;
CREATE TABLE o AS SELECT steps(amount) AS n FROM orders;

-- case: FOUND depends on the query before it
-- expect: o.known <- orders.cur filter, rates.cur filter
CREATE FUNCTION known(c text) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN PERFORM 1 FROM rates WHERE cur = c; RETURN FOUND; END $$;
CREATE TABLE o AS SELECT known(cur) AS known FROM orders;

-- case: a cursor's query runs when it is opened, with its arguments
-- expect: totals.total <- orders.amount
-- expect: totals <- orders.cur filter, rates.cur filter
CREATE PROCEDURE p() LANGUAGE plpgsql AS $$
DECLARE c CURSOR (k text) FOR SELECT amount FROM work WHERE cur = k; r record; first text;
BEGIN
  CREATE TEMP TABLE work AS SELECT amount, cur FROM orders;
  SELECT cur INTO first FROM rates;
  OPEN c(first); FETCH c INTO r;
  INSERT INTO totals (total) VALUES (r.amount);
END $$;
CALL p();

-- case: a row variable takes a query's columns by position, and its fields are set apart
-- expect: totals.id <- orders.id
-- expect: totals.total <- orders.amount
-- expect: totals.note <- orders.status transformation
CREATE PROCEDURE p() LANGUAGE plpgsql AS $$
DECLARE t totals%ROWTYPE; s orders.status%TYPE;
BEGIN
  SELECT id, amount, cur INTO STRICT t FROM orders;
  s := status FROM orders;
  t.note := upper(s);
  INSERT INTO totals SELECT t.*;
EXCEPTION WHEN others THEN INSERT INTO log (why) VALUES (SQLERRM);
END $$;
CALL p();

-- case: RETURN QUERY and RETURN NEXT add up
-- expect: o.code <- orders.status, rates.cur
CREATE FUNCTION codes() RETURNS TABLE (code text) AS '
DECLARE r record;
BEGIN
  RETURN QUERY SELECT status FROM orders;
  FOR r IN SELECT cur FROM rates LOOP code := r.cur; RETURN NEXT; END LOOP;
END' LANGUAGE 'plpgsql';
CREATE TABLE o AS SELECT code FROM codes();

-- case: a set of a table's rows has that table's names
-- expect: o.rate <- orders.amount
CREATE FUNCTION as_rates() RETURNS SETOF rates BEGIN ATOMIC SELECT cur, amount FROM orders; END;
CREATE TABLE o AS SELECT rate FROM as_rates();

-- case: OUT parameters are a function's columns, and a label or its name may qualify a variable
-- expect: o.high <- orders.amount
-- expect: o.low <- orders.id
CREATE FUNCTION pair(a int, int, OUT low int, OUT high int) LANGUAGE plpgsql AS $$
#variable_conflict use_column
<<main>> DECLARE b ALIAS FOR $2;
BEGIN low := pair.a; high := main.b; END $$;
CREATE TABLE o AS SELECT p.low, p.high FROM orders, pair(id, amount) p;

-- case: joined SQL is a gap on the table that its start names
-- expect: totals.id <- orders.id
-- gap: copy dynamic_sql
CREATE PROCEDURE p(t text) LANGUAGE plpgsql AS $$
DECLARE q text;
BEGIN
  IF t <> '' THEN
    q := 'INSERT INTO totals (id) ' || 'SELECT id FROM orders';
    EXECUTE q;
  END IF;
  q := 'INSERT INTO copy ' || t;
  EXECUTE q;
  EXECUTE 'CREATE INDEX ON ' || t || ' (id)';
END $$;
CALL p('x');

-- case: a name that is only partly constant names no table
-- gap: ? dynamic_sql
DO $$ BEGIN EXECUTE 'INSERT INTO copy_' || now() || ' SELECT 1'; EXECUTE format('INSERT INTO copy_%s SELECT 1', 2); END $$;

-- case: a value that joined SQL reads is a gap where it is written
-- gap: totals.total dynamic_sql
DO $$ DECLARE n int; t text; BEGIN
  EXECUTE 'SELECT count(*) FROM ' || t INTO n;
  INSERT INTO totals (total) VALUES (n);
END $$;

-- case: RETURNING INTO reads the table that was written
-- expect: totals.total <- orders.amount
-- expect: log.id <- totals.id
CREATE PROCEDURE p() LANGUAGE plpgsql AS $$
DECLARE k int; n int;
BEGIN
  INSERT INTO totals (total) SELECT amount FROM orders RETURNING id INTO k;
  n := k; GET DIAGNOSTICS n = ROW_COUNT;
  INSERT INTO log (id, n) VALUES (k, n);
END $$;
CALL p();

-- case: an inner block hides a variable only for a time, and an alias is the same variable
-- expect: totals.id <- orders.id
-- expect: totals.total <- orders.amount, rates.rate
-- expect: totals.note <- orders.status
CREATE PROCEDURE p() LANGUAGE plpgsql AS $$
<<top>> DECLARE a int := (SELECT id FROM orders); s text; other ALIAS FOR s;
BEGIN
  DECLARE a int := (SELECT amount FROM orders); BEGIN
    INSERT INTO totals (id, total) VALUES (top.a, a);
  END;
  other := (SELECT status FROM orders);
  INSERT INTO totals (id, total, note) SELECT a, rate, s FROM rates;
END $$;
CALL p();

-- case: a routine's search path outlives masking
-- table: db.src.feed n
-- expect: db.mart.t.n <- db.src.feed.n
CREATE PROCEDURE p() LANGUAGE sql SET search_path TO 'mart', 'src' AS $p$ INSERT INTO t (n) SELECT n FROM feed $p$;
CALL p();

-- case: a trigger that returns NULL keeps the row out, unless it fires afterwards
-- table: early total
-- table: late total
-- expect: early <- rates.rate filter
CREATE FUNCTION small() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN IF (SELECT rate FROM rates) > 5 THEN RETURN NULL; END IF; RETURN NEW; END $$;
CREATE TRIGGER t BEFORE INSERT ON early FOR EACH ROW EXECUTE FUNCTION small();
CREATE TRIGGER t AFTER INSERT ON late FOR EACH ROW EXECUTE FUNCTION small();

-- case: the server qualifies a parameter by its function's name, which may be a column's too
-- expect: o.r <- rates.rate transformation
-- expect: o.r <- orders.cur filter, rates.cur filter
CREATE FUNCTION rate(c text) RETURNS int BEGIN ATOMIC SELECT rates.rate FROM public.rates WHERE (rates.cur = rate.c); END;
CREATE TABLE o AS SELECT rate(cur) AS r FROM orders;

-- case: a query that is selected into a variable may change rows
-- expect: totals.total <- rates.rate aggregation
DO $$ DECLARE n int; BEGIN
  WITH gone AS (DELETE FROM rates RETURNING rate) SELECT sum(rate) INTO n FROM gone;
  INSERT INTO totals (total) VALUES (n);
END $$;
