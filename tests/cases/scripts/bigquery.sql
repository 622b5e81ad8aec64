-- table: feed n m

-- case: each statement that a branch may have left in a variable is followed
-- expect: kept.x <- feed.n, feed.m
DECLARE s STRING DEFAULT 'INSERT kept (x) SELECT n FROM feed';
IF RAND() > 0.5 THEN SET s = 'INSERT kept (x) SELECT m FROM feed'; END IF;
EXECUTE IMMEDIATE s;

-- case: so is the statement that a loop gives it for the next round
-- expect: z.a <- feed.n
-- expect: y.a <- feed.m
DECLARE q STRING DEFAULT 'INSERT INTO z (a) SELECT n FROM feed';
LOOP
  EXECUTE IMMEDIATE q;
  SET q = 'INSERT INTO y (a) SELECT m FROM feed';
END LOOP;

-- case: a procedure's loop, handler and OUT argument
-- expect: kept.x <- feed.m transformation
-- expect: kept <- feed filter
CREATE PROCEDURE public.add_up(OUT total INT64) OPTIONS (strict_mode = false) BEGIN
  SET total = 0;
  FOR r IN (SELECT n, m FROM public.feed) DO SET total = total + r.m; END FOR;
EXCEPTION WHEN ERROR THEN RAISE USING MESSAGE = @@error.message;
END;
DECLARE t INT64;
CALL public.add_up(t);
INSERT kept (x) VALUES (t);
