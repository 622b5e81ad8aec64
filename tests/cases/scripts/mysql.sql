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
