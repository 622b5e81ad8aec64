-- case: replacing ends the edges that it does not repeat
create table t as select a.x, b.y from a, b
[+2h] create or replace table t as select x, y from a
-- edge: a.x > t.x from 1
-- edge: b.y > t.y from 1 to 2
-- edge: a.y > t.y from 2

-- case: a change that is taken back stays in the history
truncate t
insert into t select x * 1.1 as v from a
truncate t
insert into t select x * 1.2 as v from a
truncate t
insert into t select x * 1.1 as v from a
-- edge: a.x > t.v from 2 to 4: X * 1.1
-- edge: a.x > t.v from 4 to 6: X * 1.2
-- edge: a.x > t.v from 6: X * 1.1

-- case: edges out of a dropped table stay
create table t as select x from a
create table u as select x from t
[+2h] drop table t
-- edge: a.x > t.x from 1 to 3
-- edge: t.x > u.x from 2

-- case: a rebuild from itself inherits values and not filters
create table t as select a.x, b.y from a, b
create or replace table t as select x * 2 as z from t where y > 0
-- edge: a.x > t.x from 1 to 2
-- edge: b.y > t.y from 1 to 2
-- edge: a.x > t.z from 2

-- case: an edge that two statements make is one row, and steady
[+5h] truncate t
insert into t select abs(x) as v from a
insert into t select -x as v from a
[+5h] truncate t
insert into t select abs(x) as v from a
insert into t select -x as v from a
[+5h] truncate t
insert into t select abs(x) as v from a
insert into t select -x as v from a
-- edge: a.x > t.v from 2 to 3: ABS(X)
-- edge: a.x > t.v from 3: -X; ABS(X)

-- case: a rebuild by TRUNCATE and INSERT is no change
create table t as select x from a
create table u as select x from t
[+5h] truncate table t
insert into t select x from a
[+5h] truncate table t
insert into t select x from a
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by DELETE and INSERT is no change
create table t as select x from a
create table u as select x from t
[+5h] delete from t
insert into t select x from a
[+5h] delete from t
insert into t select x from a
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by DROP and CREATE is no change
create table t as select x from a
create table u as select x from t
[+5h] drop table t
create table t as select x from a
[+5h] drop table t
create table t as select x from a
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by an empty CREATE and INSERT is no change
create table t as select x from a
create table u as select x from t
[+5h] create or replace table t (x int)
insert into t select x from a
[+5h] create or replace table t (x int)
insert into t select x from a
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by an overwrite is no change
create table t as select x from a
create table u as select x from t
[+5h] insert overwrite into t select x from a
[+5h] insert overwrite into t select x from a
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by a copy of itself is no change
create table t as select x from a
create table u as select x from t
[+5h] create or replace table t as select * from t
[+5h] create or replace table t as select * from t
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by a temporary copy is no change
create table t as select x from a
create table u as select x from t
[+5h] create temp table keep as select * from t
truncate t
insert into t select * from keep
[+5h] create temp table keep as select * from t
truncate t
insert into t select * from keep
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by a copy that takes its name is no change
create table t as select x from a
create table u as select x from t
[+5h] create table t2 as select * from t
drop table t
alter table t2 rename to t
[+5h] create table t2 as select * from t
drop table t
alter table t2 rename to t
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by a copy of its renamed self is no change
create table t as select x from a
create table u as select x from t
[+5h] alter table t rename to old
create table t as select * from old
drop table old
[+5h] alter table t rename to old
create table t as select * from old
drop table old
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by a swapped clone is no change
create table t as select x from a
create table u as select x from t
[+5h] create table t2 clone t
alter table t swap with t2
drop table t2
[+5h] create table t2 clone t
alter table t swap with t2
drop table t2
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by DROP and UNDROP is no change
create table t as select x from a
create table u as select x from t
[+5h] drop table t
undrop table t
[+5h] drop table t
undrop table t
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a rebuild by dbt's two renames is no change
create table t as select x from a
create table u as select x from t
[+5h] create table t__dbt_tmp as select x from a
alter table t rename to t__dbt_backup
alter table t__dbt_tmp rename to t
drop table t__dbt_backup
[+5h] create table t__dbt_tmp as select x from a
alter table t rename to t__dbt_backup
alter table t__dbt_tmp rename to t
drop table t__dbt_backup
-- edge: a.x > t.x from 1
-- edge: t.x > u.x from 2
-- unchanged

-- case: a generated column's new formula replaces the old
-- dialect: postgres
create table t (x int, y int, g int generated always as (x * 2) stored)
insert into t (x, y) select x, y from a
[+2h] alter table t alter column g set expression as (y * 2)
-- edge: a.x > t.x from 2
-- edge: a.y > t.y from 2
-- edge: t.x > t.g from 1 to 3
-- edge: t.y > t.g from 3
