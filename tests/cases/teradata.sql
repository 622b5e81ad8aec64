-- case: FROM comes before SET
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- src.b; dst <- src.id filter, dst.id filter
UPDATE d FROM dst d, src SET a = src.b WHERE d.id = src.id;

-- case: options surround the query, and verbs are short
-- table: src id a b
-- table: dst id a b
-- expect: z.a <- src.a; v.a <- z.a
CREATE MULTISET TABLE z, NO FALLBACK AS (SEL a FROM src) WITH DATA PRIMARY INDEX (a);
REPLACE VIEW v AS LOCKING ROW FOR ACCESS SEL a FROM z;

-- case: WITH DATA copies a table
-- table: src id a b
-- table: dst id a b
-- expect: z.id <- src.id; z.a <- src.a; z.b <- src.b
CREATE TABLE z AS src WITH DATA;
