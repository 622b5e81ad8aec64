-- table: orders id amount cur status
-- table: rates cur rate
-- table: totals id total note

-- case: a variable hides a column, except where that is written or qualified
-- expect: totals.id <- orders.id
-- expect: totals.total <- rates.rate
-- expect: totals.note <- rates.cur
CREATE DEFINER = `root`@`%` PROCEDURE p() BEGIN
  DECLARE id, amount, note INT;
  SELECT rate, cur INTO amount, note FROM rates;
  INSERT INTO totals (total, id) SELECT amount, o.id FROM orders o;
  UPDATE totals SET total = 0, note = note;
END;
CALL p();

-- case: a cursor reads a table that is made after it is declared
-- expect: totals.total <- orders.amount
CREATE PROCEDURE p() BEGIN
  DECLARE done INT DEFAULT 0;
  DECLARE a INT;
  DECLARE c CURSOR FOR SELECT amount FROM work;
  DECLARE CONTINUE HANDLER FOR NOT FOUND, SQLSTATE '02000' SET done = 1;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
  CREATE TEMPORARY TABLE work SELECT amount FROM orders;
  OPEN c;
  again: LOOP
    FETCH c INTO a;
    IF done THEN LEAVE again; END IF;
    INSERT INTO totals (total) VALUES (a);
  END LOOP again;
END;
CALL p();

-- case: a trigger of one IF sets the new row
-- expect: orders.amount <- rates.rate
-- expect: orders.amount <- orders.status conditional; orders.id <- orders.status conditional
CREATE TRIGGER t BEFORE INSERT ON orders FOR EACH ROW
IF NEW.status = 'x' THEN SET NEW.amount = (SELECT rate FROM rates), NEW.id = 1; END IF;

-- case: a prepared statement from joined strings is a gap on its table
-- gap: totals dynamic_sql
CREATE PROCEDURE p(t TEXT) BEGIN
  SET @q = CONCAT('INSERT INTO totals SELECT * FROM ', t);
  PREPARE s FROM @q; EXECUTE s; DEALLOCATE PREPARE s;
END;
CALL p('a');

-- case: a session variable outlives the call that sets it, and a later call sees its new value
-- expect: totals.total <- orders.amount, rates.rate; totals.id <- rates.rate
CREATE PROCEDURE keep() INSERT INTO totals (total) VALUES (@m);
CREATE PROCEDURE p() BEGIN
  SELECT amount INTO @m FROM orders; CALL keep();
  SET @m = (SELECT rate FROM rates); CALL keep();
END;
CALL p();
INSERT INTO totals (id) VALUES (@m);

-- case: a session variable is not the routine's own of that name
-- expect: totals.id <- orders.id; totals.total <- rates.rate
CREATE PROCEDURE p() BEGIN
  DECLARE n INT;
  SELECT id INTO n FROM orders;
  SELECT rate INTO @n FROM rates;
  INSERT INTO totals (id, total) VALUES (n, @n);
END;
CALL p();

-- case: a column that is named like a secret keeps its value in a trigger
-- table: logins id token
-- expect: totals.note <- logins.token
CREATE TRIGGER copied AFTER INSERT ON logins FOR EACH ROW BEGIN
  DECLARE last_token TEXT;
  SET last_token = NEW.token;
  INSERT INTO totals (note) VALUES (last_token);
END;
