-- case: a materialized view fills the table after TO
-- table: src id a b
-- table: dst id a b
-- expect: z.a <- src.b; dst.a <- src.b
CREATE MATERIALIZED VIEW z ON CLUSTER main TO dst AS SELECT b AS a FROM src;

-- case: REPLACE PARTITION copies rows
-- table: src id a b
-- table: dst id a b
-- expect: dst.id <- src.id; dst.a <- src.a; dst.b <- src.b
ALTER TABLE dst REPLACE PARTITION 1 FROM src;

-- case: a mutation is an UPDATE
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- dst.b; dst <- dst.id filter
ALTER TABLE dst UPDATE a = b WHERE id = 1;

-- case: a materialized column is generated
-- table: src id a b
-- table: dst id a b
-- expect: z.b <- z.a transformation
CREATE TABLE z (a Int32, b Int32 MATERIALIZED a * 2) ENGINE = Log;

-- case: count(*) counts rows, and reads no column
-- table: visits id page
-- expect: z.n <- visits aggregation
CREATE TABLE z ENGINE = Memory AS SELECT count(*) AS n FROM visits;
