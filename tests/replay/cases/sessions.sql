-- case: sessions do not share temporary tables
[session=1] create temp table s as select x from a
[session=2] create temp table s as select x from b
[session=1] insert into t select x from s
[session=2] insert into u select x from s
-- edge: a.x > t.x from 3
-- edge: b.x > u.x from 4

-- case: USE changes the defaults of its session alone
[session=1] use schema other
[session=1] create table t as select x from public.a
[session=2] create table u as select x from a
-- edge: a.x > other.t.x from 2
-- edge: a.x > u.x from 3

-- case: a prepared statement takes effect when it is executed
-- dialect: postgres
prepare p as insert into t select x from a
prepare q as insert into u select x from a
execute p
-- edge: a.x > t.x from 3

-- case: what failed or was rolled back gives no edge
[failed] insert into f select x from a
begin
insert into r select x from a
rollback
begin
insert into c select y from a
commit
-- edge: a.y > c.y from 6

-- case: a rollback to a savepoint undoes what followed it
-- dialect: postgres
begin
create table kept as select x from a
savepoint s
drop table kept
rollback to s
commit
-- edge: a.x > kept.x from 2

-- case: an error aborts a PostgreSQL transaction, and so does hanging up
-- dialect: postgres
[session=1] begin
[session=1] insert into aborted select x from a
[session=1 failed] select 1 / 0
[session=1] commit
[session=2] begin
[session=2] insert into hung_up select x from a
[session=3] insert into kept select x from a
-- edge: a.x > kept.x from 7
