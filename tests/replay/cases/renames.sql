-- case: edges follow a renamed table and column
create table t as select x from a
create table u as select x from t
[+2h] alter table t rename to n
[+2h] alter table n rename column x to z
-- edge: a.x > t.x from 1 to 3
-- edge: t.x > u.x from 2 to 3
-- edge: a.x > n.x from 3 to 4
-- edge: n.x > u.x from 3 to 4
-- edge: a.x > n.z from 4
-- edge: n.z > u.x from 4

-- case: outgoing edges stay with a name that another table takes
create table blue as select x from a
create table green as select x from b
create table u as select x from blue
[+2h] alter table blue swap with green
-- edge: a.x > blue.x from 1 to 4
-- edge: b.x > green.x from 2 to 4
-- edge: b.x > blue.x from 4
-- edge: a.x > green.x from 4
-- edge: blue.x > u.x from 3

-- case: a PostgreSQL view follows its table, and falls with it
-- dialect: postgres
create table t as select x from a
create view v as select x from t
[+2h] alter table t rename to old
create table t as select x from b
[+2h] drop table old cascade
-- edge: a.x > t.x from 1 to 3
-- edge: t.x > v.x from 2 to 3
-- edge: a.x > old.x from 3 to 5
-- edge: old.x > v.x from 3 to 5
-- edge: b.x > t.x from 4

-- case: what is done to a schema is done to its tables
create table s1.t as select x from a
create schema s2 clone s1
[+2h] alter schema s1 rename to s3
[+2h] drop schema s3
[+3d] undrop schema s3
-- edge: a.x > s1.t.x from 1 to 3
-- edge: s1.t.x > s2.t.x from 2 to 3
-- edge: s3.t.x > s2.t.x from 3
-- edge: a.x > s3.t.x from 3 to 4
-- edge: a.x > s3.t.x from 5

-- case: a column that is replaced by its copy keeps its sources and readers
-- dialect: postgres
create table t as select x from a
create table u as select x from t
alter table t add column n int
update t set n = x * 100
alter table t drop column x
alter table t rename column n to x
-- edge: a.x > t.x from 1 to 5
-- edge: t.x > u.x from 2
-- edge: t.x > t.n from 4 to 5
-- edge: a.x > t.n from 5 to 6
-- edge: a.x > t.x from 6

-- case: so does one that is renamed aside first
-- dialect: postgres
create table t as select x from a
create table u as select x from t
alter table t add column n int
update t set n = x * 100
alter table t rename column x to old
alter table t rename column n to x
alter table t drop column old
-- edge: a.x > t.x from 1 to 5
-- edge: t.x > u.x from 2
-- edge: t.x > t.n from 4 to 5
-- edge: a.x > t.old from 5 to 7
-- edge: t.old > t.n from 5 to 6
-- edge: t.old > t.x from 6 to 7
-- edge: a.x > t.x from 7

-- case: a swap with itself changes nothing
create table t as select x from a
alter table t swap with t
-- edge: a.x > t.x from 1
-- unchanged

-- case: UNDROP brings back the dropped table, and not a temporary one of its name
create table t as select x from a
[+2h] drop table t
[+2d] create temp table t as select x from b
undrop table t
insert into u select x from t
-- edge: a.x > t.x from 1 to 2
-- edge: a.x > t.x from 4
-- edge: b.x > u.x from 5
