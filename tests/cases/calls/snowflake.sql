-- table: sales id amount cur
-- table: rates cur rate
-- table: totals id amount

-- case: a SQL function reads its parameters by their bare names
-- expect: z.usd <- sales.amount transformation, rates.rate aggregation, rates.cur filter, sales.cur filter
CREATE FUNCTION usd(a number, c text) RETURNS number AS $$ a * (SELECT max(rate) FROM rates WHERE cur = c) $$;
CREATE TABLE z AS SELECT db.public.usd(amount, cur) AS usd FROM sales;

-- case: a JavaScript function runs no SQL
-- expect: z.a <- sales.amount transformation
CREATE FUNCTION js(a float) RETURNS float LANGUAGE JAVASCRIPT AS 'return A * 2';
CREATE TABLE z AS SELECT js(amount) AS a FROM sales;

-- case: a task and its procedure may share a name
-- expect: totals.id <- sales.id
CREATE PROCEDURE nightly() RETURNS text LANGUAGE SQL AS $$ BEGIN INSERT INTO totals (id) SELECT id FROM sales; END $$;
CREATE TASK nightly SCHEDULE = '60 minute' AS CALL nightly();

-- case: a body's bare names are in the routine's schema
-- table: db.mart.sales id
-- expect: db.mart.copy.id <- db.mart.sales.id
CREATE PROCEDURE mart.load() RETURNS text LANGUAGE SQL AS $$ BEGIN CREATE OR REPLACE TABLE copy AS SELECT * FROM sales; END $$;
CALL mart.load();
