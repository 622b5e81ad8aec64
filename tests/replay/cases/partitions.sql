-- case: emptying or dropping a partition ends nothing
-- dialect: postgres
create table p partition of b default
insert into p (x) select y from a
truncate p
create table t as select x from p
drop table p
-- edge: a.y > b.x from 2
-- edge: b.x > t.x from 4

-- case: a partition at any depth follows renames, and falls with its table
-- dialect: postgres
create table t (x int) partition by list (x)
create table p partition of t default partition by list (x)
create table q partition of p default
[+2h] alter table t rename to u
alter table q rename to r
insert into r select x from a
[+2h] drop table u
insert into r (x) select y from a
-- edge: a.x > u.x from 6 to 7
-- edge: a.y > r.x from 8

-- case: a table that is attached brings its rows, and one that is detached takes them
-- dialect: postgres
create table t (x int) partition by list (x)
create table p as select x from a
alter table t attach partition p default
insert into p select y from a
create table q partition of t for values in (1)
alter table t detach partition q
insert into q select x from b
-- edge: a.x > p.x from 2
-- edge: p.x > t.x from 3
-- edge: a.y > t.x from 4
-- edge: t.x > q.x from 6
-- edge: b.x > q.x from 7

-- case: dropping a column with CASCADE drops the views that read it
-- dialect: postgres
create view v as select x from a
create view w as select x from v
create view other as select y from a
[+2h] alter table a drop column x cascade
-- edge: a.x > v.x from 1 to 4
-- edge: v.x > w.x from 2 to 4
-- edge: a.y > other.y from 3

-- case: synonyms that name each other lead nowhere
-- dialect: oracle
create synonym one for two
create synonym two for one
create table t as select x from one
-- edge: two.x > t.x from 3
