-- case: EXCHANGE PARTITION moves rows both ways
-- table: src id a b
-- table: dst id a b
-- expect: dst.id <- src.id; dst.a <- src.a; dst.b <- src.b; src.id <- dst.id; src.a <- dst.a; src.b <- dst.b
ALTER TABLE dst EXCHANGE PARTITION p1 WITH TABLE src WITHOUT VALIDATION;

-- case: the target of an INSERT may have an alias without AS
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- src.b
INSERT INTO dst d (d.a) SELECT b FROM src;

-- case: LOG ERRORS costs the write nothing, and its table gets a gap
-- table: src id a b
-- table: dst id a b
-- expect: dst.a <- src.b
-- gap: refused sources_unknown
INSERT INTO dst (a) SELECT b FROM src LOG ERRORS INTO refused ('load') REJECT LIMIT UNLIMITED;
