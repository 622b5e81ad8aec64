-- case: a temporary table is scratch
create temporary table tmp_s as select x as v from a
insert into t select v from tmp_s
-- edge: a.x > t.v from 2

-- case: a table that is made, used and dropped within an hour is scratch
create table tmp_s as select x as v from a
insert into t select v from tmp_s
[+30m] drop table tmp_s
-- edge: a.x > t.v from 2

-- case: so is such a view
create view tmp_s as select x as v from a
insert into t select v from tmp_s
[+30m] drop view tmp_s
-- edge: a.x > t.v from 2

-- case: a table that lives for two hours is not scratch
create table tmp_s as select x as v from a
insert into t select v from tmp_s
[+2h] drop table tmp_s
-- edge: a.x > tmp_s.v from 1 to 3
-- edge: tmp_s.v > t.v from 2

-- case: a name makes nothing scratch
create table tmp_s as select x as v from a
insert into t select v from tmp_s
-- edge: a.x > tmp_s.v from 1
-- edge: tmp_s.v > t.v from 2

-- case: a scratch name that is used again is another table
create table s as select x from a
insert into t select x from s
drop table s
create table s as select x from b
insert into u select x from s
drop table s
create table s as select x from a
insert into w select x from s
drop table s
-- edge: a.x > t.x from 2
-- edge: b.x > u.x from 5
-- edge: a.x > w.x from 8

-- case: a drop that makes way for the rebuild is not scratch
[+20m] drop table if exists s
create table s as select x from a
insert into t select x from s
[+20m] drop table if exists s
create table s as select x from a
insert into t select x from s
[+20m] drop table if exists s
create table s as select x from a
insert into t select x from s
-- edge: a.x > s.x from 2
-- edge: s.x > t.x from 3

-- case: a drop midway makes way for a rebuild that lasts
create table s as select x from a
[+10m] insert into t select x from s
[+10m] drop table s
[+10m] create table s as select x from a
[+10m] insert into t select x from s
-- edge: a.x > s.x from 1
-- edge: s.x > t.x from 2

-- case: a temporary table that is rebuilt from itself keeps its sources
create temp table s as select x from a
create or replace temp table s as select abs(x) as x from s
insert into t select x from s
-- edge: a.x > t.x from 3: ABS(X)

-- case: a scratch table that nothing fills is a gap, and no constant
-- dialect: postgres
create temp table s (x int)
insert into t (v) select x from s
-- gap: t no_writer from 2

-- case: a global temporary view is scratch
-- dialect: spark
create global temp view s as select x from a
insert into t (v) select x from global_temp.s
-- edge: a.x > t.v from 2
