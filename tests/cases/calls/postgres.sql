-- table: sales id amount cur note
-- table: rates cur rate
-- table: totals id amount note
-- table: audit id old_amount new_amount

-- case: a function gives the arguments that it uses, and the columns that it reads
-- expect: z.usd <- sales.amount transformation, rates.rate transformation, rates.cur filter, sales.cur filter
CREATE FUNCTION usd(a numeric, c text, unused text) RETURNS numeric LANGUAGE sql AS $$ SELECT a * rate FROM rates WHERE cur = c $$;
CREATE TABLE z AS SELECT usd(amount, cur, note) AS usd FROM sales;

-- case: two calls of one function keep their arguments apart
-- expect: z.a <- sales.amount transformation; z.b <- sales.id transformation
CREATE FUNCTION twice(x int) RETURNS int LANGUAGE sql AS 'SELECT $1 * 2';
CREATE TABLE z AS SELECT twice(amount) AS a, public.twice(twice(x => id)) AS b FROM sales;

-- case: a recursion ends, and passes values between its parameters
-- expect: z.g <- sales.id transformation, sales.amount transformation, sales.amount conditional, sales.id conditional
CREATE FUNCTION gcd2(a int, b int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN IF b = 0 THEN RETURN a; END IF; RETURN gcd2(b, a % b); END $$;
CREATE TABLE z AS SELECT gcd2(id, amount) AS g FROM sales;

-- case: overloads are told apart by their number of arguments
-- expect: z.a <- sales.id transformation; z.b <- sales.amount transformation
CREATE FUNCTION pick(a int) RETURNS int LANGUAGE sql AS 'SELECT a';
CREATE FUNCTION pick(a int, b int) RETURNS int LANGUAGE sql AS 'SELECT b';
CREATE TABLE z AS SELECT pick(id) AS a, pick(id, amount) AS b FROM sales;

-- case: overloads that both fit are a gap if one reads a table
-- expect: z.a <- sales.cur transformation
-- gap: z.a procedure_call
CREATE FUNCTION rate_of(a int) RETURNS int LANGUAGE sql AS 'SELECT a';
CREATE FUNCTION rate_of(a text) RETURNS int LANGUAGE sql AS 'SELECT rate FROM rates';
CREATE TABLE z AS SELECT rate_of(cur) AS a FROM sales;

-- case: a table function is a view with parameters
-- expect: z.code <- rates.cur; z.factor <- rates.rate; z <- rates.rate filter, sales.amount filter
CREATE FUNCTION above(n int) RETURNS TABLE (code text, factor numeric) LANGUAGE sql AS $$ SELECT cur, rate FROM rates WHERE rate > n $$;
CREATE TABLE z AS SELECT r.* FROM sales, LATERAL above(amount) r;

-- case: a function that returns a table's rows has its columns
-- expect: z.cur <- rates.cur; z.rate <- rates.rate
CREATE FUNCTION every_rate() RETURNS SETOF rates LANGUAGE sql AS $$ SELECT * FROM rates $$;
CREATE TABLE z AS SELECT * FROM every_rate();

-- case: a SELECT of a function that writes is a write
-- expect: totals.amount <- sales.amount
CREATE FUNCTION note(n int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN INSERT INTO totals (amount) VALUES (n); END $$;
SELECT note(amount) FROM sales;

-- case: an OUT parameter reaches the caller's variable, and each call has its own variables
-- expect: totals.amount <- rates.rate aggregation; totals.id <- sales.id aggregation
CREATE PROCEDURE best(OUT r numeric) LANGUAGE plpgsql AS $$ DECLARE n int; BEGIN SELECT max(rate) INTO n FROM rates; r := n; END $$;
DO $$ DECLARE n int; m numeric; BEGIN SELECT min(id) INTO n FROM sales; CALL best(m); INSERT INTO totals (id, amount) VALUES (n, m); END $$;

-- case: a procedure that is called twice keeps what both calls handed it
-- expect: totals.amount <- sales.amount aggregation, rates.rate aggregation
CREATE PROCEDURE keep(n numeric) LANGUAGE plpgsql AS $$ BEGIN INSERT INTO totals (amount) VALUES (n); END $$;
DO $$ DECLARE n int; BEGIN SELECT sum(amount) INTO n FROM sales; CALL keep(n); SELECT sum(rate) INTO n FROM rates; CALL keep(n); END $$;

-- case: a procedure that never ran empties nothing
-- expect: totals.id <- sales.id
INSERT INTO totals (id) SELECT id FROM sales;
CREATE PROCEDURE clean() LANGUAGE sql AS $$ TRUNCATE totals; DROP TABLE sales $$;

-- case: a procedure that never ran declares through its work table, though it empties its target at the end
-- expect: totals.amount <- sales.amount
CREATE PROCEDURE load() LANGUAGE plpgsql AS $$ BEGIN
  CREATE TABLE work AS SELECT amount FROM sales; INSERT INTO totals (amount) SELECT * FROM work; DROP TABLE work; TRUNCATE totals;
END $$;

-- case: a procedure may be defined before what it uses
-- expect: later.a <- rates.rate transformation
CREATE PROCEDURE load() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO later SELECT one_rate(); END $$;
CREATE FUNCTION one_rate() RETURNS numeric LANGUAGE sql AS 'SELECT rate FROM rates';
CREATE TABLE later (a numeric);

-- case: a dropped procedure declares nothing, and a call of it is a gap
-- gap: ? procedure_call
CREATE PROCEDURE load() LANGUAGE sql AS $$ INSERT INTO totals (id) SELECT id FROM sales $$;
DROP PROCEDURE IF EXISTS load();
CALL load();

-- case: a trigger's rows are its table's
-- expect: audit.old_amount <- sales.amount; audit.new_amount <- sales.amount; sales.note <- sales.cur transformation
CREATE FUNCTION changed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  NEW.note := upper(NEW.cur); INSERT INTO audit (old_amount, new_amount) VALUES (OLD.amount, NEW.amount); RETURN NEW;
END $$;
CREATE TRIGGER changed BEFORE UPDATE ON sales FOR EACH ROW EXECUTE FUNCTION changed();

-- case: one function serves the triggers of two tables
-- expect: audit.id <- sales.id, totals.id
CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit (id) VALUES (NEW.id); RETURN NEW; END $$;
CREATE TRIGGER noted AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION noted();
CREATE TRIGGER noted AFTER INSERT ON totals FOR EACH ROW EXECUTE FUNCTION noted();
INSERT INTO sales (id) VALUES (1); INSERT INTO totals (id) VALUES (1);

-- case: a trigger's function with no trigger is a gap
-- gap: audit sources_unknown
CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit (id) VALUES (NEW.id); RETURN NEW; END $$;

-- case: a view follows its function's new body
-- expect: v.x <- rates.rate transformation; v <- sales filter
CREATE FUNCTION f(a int) RETURNS int LANGUAGE sql AS 'SELECT a';
CREATE VIEW w AS SELECT f(id) AS x FROM sales;
ALTER VIEW w RENAME TO v;
CREATE OR REPLACE FUNCTION f(a int) RETURNS int LANGUAGE sql AS 'SELECT rate FROM rates';

-- case: a body in another language is a gap, and its arguments flow
-- expect: z.a <- sales.note transformation
-- gap: z.a procedure_call
-- gap: ? procedure_call
CREATE FUNCTION guess(t text) RETURNS text LANGUAGE plpython3u AS $$ return plpy.execute("select 1") $$;
CREATE TABLE z AS SELECT guess(note) AS a FROM sales;

-- case: an INSTEAD OF trigger on a view takes the new rows
-- expect: v.id <- totals.id; v.amount <- totals.amount; audit.new_amount <- v.amount, sales.amount, rates.rate
CREATE VIEW v AS SELECT id, amount FROM totals;
CREATE FUNCTION put() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit (new_amount) VALUES (NEW.amount); RETURN NEW; END $$;
CREATE TRIGGER put INSTEAD OF INSERT OR UPDATE ON v FOR EACH ROW EXECUTE FUNCTION put();
INSERT INTO v SELECT id, amount FROM sales;
UPDATE v SET amount = (SELECT rate FROM rates);

-- case: an unknown function of a user's schema may read tables, and a supplied one does not
-- expect: z.a <- sales.amount transformation; z.b <- sales.note transformation; z.c <- sales.id transformation
-- gap: z.a procedure_call
CREATE TABLE z AS SELECT fx.usd(amount) AS a, public.unaccent(note) AS b, pg_catalog.abs(id) AS c FROM sales;

-- case: supplied functions give no gap
-- expect: z.b <- sales.note transformation
CREATE TABLE z AS SELECT public.unaccent(extensions.digest(note)) AS b FROM sales;

-- case: of many calls that write to a job's log, each that brings a new column counts
-- expect: audit.id <- sales.id transformation, totals.id transformation
CREATE PROCEDURE keep(n int) LANGUAGE sql AS $$ INSERT INTO audit (id) VALUES (n) $$;
CREATE PROCEDURE note(n int) LANGUAGE plpgsql AS $$ BEGIN CALL keep(n); END $$;
CREATE PROCEDURE job() LANGUAGE plpgsql AS $$ DECLARE n int := 0; BEGIN
  n := n + 1; CALL note(n);
  n := n + 1; CALL note(n);
  n := n + (SELECT id FROM sales); CALL note(n);
  n := n + 1; CALL note(n);
  n := n + (SELECT id FROM totals); CALL note(n);
END $$;
CALL job();
