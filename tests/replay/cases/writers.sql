-- case: writers add up, and each supersedes its own last run
[dbt=model.t] insert into t (v) select x from a
insert into t (v) select y from a
[dbt=model.t] insert into t (v) select x from b
-- edge: a.x > t.v from 1 to 3
-- edge: a.y > t.v from 2
-- edge: b.x > t.v from 3

-- case: the statements of one run do not end each other
[dbt=model.t session=1] insert into t (v) select x from a
[dbt=model.t session=1] update t set w = b.y from b
[dbt=model.t session=2] insert into t (v) select x from a
[dbt=model.t session=2] update t set w = b.y from b
-- edge: a.x > t.v from 1
-- edge: b.y > t.w from 2

-- case: a dbt run loads its model once, and hooks end nothing
[dbt=model.t] create table t as select x from a
[+5s dbt=model.t] merge into t using b on t.x = b.y when matched then update set x = b.x
[dbt=model.t] insert into t values (-1)
[dbt=model.u] create table u as select x from a
[dbt=model.u] insert into u select x from b
-- edge: a.x > t.x from 1 to 2
-- edge: b.x > t.x from 2
-- edge: a.x > u.x from 4 to 5
-- edge: b.x > u.x from 5

-- case: a slow statement belongs to the run in which it started
[dbt=model.t] insert into t (v) select x from a
[+1s dbt=model.t takes=2h] insert into t (v) select x from b
-- edge: a.x > t.v from 1
-- edge: b.x > t.v from 2

-- case: an edited constant replaces the old one
insert into t (v) select x * 1.1 from a
[+1d] insert into t (v) select x * 1.2 from a
[+1d] insert into t (v) select x * 1.2 from a
-- edge: a.x > t.v from 1 to 2: X * 1.1
-- edge: a.x > t.v from 2: X * 1.2

-- case: two constants in one job both stay
[+1d] insert into u (v) select x * 2 from a
insert into u (v) select x * 3 from a
[+1d] insert into u (v) select x * 2 from a
insert into u (v) select x * 3 from a
[+1d] insert into u (v) select x * 2 from a
insert into u (v) select x * 3 from a
-- edge: a.x > u.v from 1 to 2: X * 2
-- edge: a.x > u.v from 2: X * 2; X * 3

-- case: a write that cannot be parsed keeps the edges, and is a gap until its writer is resolved
[dbt=model.t] create table t as select x from a
[+2h dbt=model.t] create or replace table t as select x y z from ) b
[+2h dbt=model.t] insert into t select x from b
-- edge: a.x > t.x from 1 to 3
-- edge: b.x > t.x from 3
-- gap: t not_understood from 2 to 3

-- case: columns that were written by name are known to a later star
insert into named (v) select x from a
insert into unnamed select y from a
create table t as select * from named
create table u as select * from unnamed
-- edge: a.x > named.v from 1
-- edge: a.y > unnamed.y from 2
-- edge: named.v > t.v from 3
-- edge: named > t from 3
-- edge: unnamed > u from 4
-- gap: t schema_unknown from 3
-- gap: u schema_unknown from 4
