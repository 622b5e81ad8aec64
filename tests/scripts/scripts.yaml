# A script, and its plain parts. A part that starts with `?` is conditional.
- dialect: ''
  text: ' select 1; '
  parts:
  - select 1

- dialect: ''
  text: -- nothing
  parts: []

- dialect: bigquery
  text: declare x int64; begin begin transaction; select 1; commit transaction; exception when error then rollback
    transaction; end
  parts:
  - declare x int64
  - begin transaction
  - select 1
  - commit transaction
  - ?rollback transaction

- dialect: bigquery
  text: if exists(select a from t) then select 1; elseif case when b then c end then select 2; else select 3;
    end if; select 4
  parts:
  - select a from t
  - ?select 1
  - ?select 2
  - ?select 3
  - select 4

- dialect: bigquery
  text: 'l: for r in (select a from t) do insert u values (r.a); leave l; end for l'
  parts:
  - SET (r) = (select a from t)
  - ?insert u values (r.a)

- dialect: bigquery
  text: repeat select 1; until (select a from t) end repeat; select 2
  parts:
  - ?select 1
  - ?select a from t
  - select 2

- dialect: bigquery
  text: case x when 1 then select 1; when 2 then select 2; end case
  parts:
  - ?select 1
  - ?select 2

- dialect: bigquery
  text: if x then return; end if; drop table t
  parts:
  - ?drop table t

- dialect: bigquery
  text: execute immediate """select 'a'; select ?""" using 1
  parts:
  - select 'a'
  - select ?

- dialect: bigquery
  text: execute immediate 'select ' || x
  parts:
  - EXECUTE IMMEDIATE 'select ' || ?

- dialect: snowflake
  text: execute immediate $$ declare n int default 0; c cursor for select a from t; begin let m := 1; n := m;
    select max(a), 2 into :n, :m from t; return n; end $$
  parts:
  - SET (n) = 0
  - SET (m) = 1
  - SET (n) = m
  - SET (:n, :m) = (select max(a), 2 from t)

- dialect: snowflake
  text: begin let r resultset := (execute immediate 'drop table t'); end
  parts:
  - drop table t

- dialect: snowflake
  text: begin; select 1; commit
  parts:
  - begin
  - select 1
  - commit

- dialect: snowflake
  text: execute immediate 'select ''a'', \'b\''
  parts:
  - select 'a', 'b'

- dialect: postgres
  text: do $x$ declare r record; begin for r in select a from t loop perform f(r.a); end loop; for i in 1..3 loop
    execute 'truncate u'; end loop; raise notice 'x'; end $x$
  parts:
  - SET (r) = NULL
  - SET (r) = (select a from t)
  - ?SELECT f(r.a)
  - SET (i) = NULL
  - ?truncate u

- dialect: postgres
  text: do $$ begin insert into t select 1 returning a into x; end $$
  parts:
  - WITH returned AS (insert into t select 1 returning a) SET (x) = (SELECT * FROM returned)

- dialect: snowflake
  text: begin execute immediate 'insert into t values (?, ?, ''?'')' using (1, v); end
  parts:
  - SET (using__2) = v
  - insert into t values (?, :using__2, '?')

- dialect: databricks
  text: execute immediate 'select max(a) from t where b = :p' into m using (v as p)
  parts:
  - SET (using__1) = v
  - "SET (m) = (select max(a) from t where b = using__1\n)"

- dialect: postgres
  text: select a into t from u; execute p(1)
  parts:
  - select a into t from u
  - execute p(1)

- dialect: postgres
  text: do $$ x = 1 $$ language plpython3u
  parts:
  - do $$ x = 1 $$ language plpython3u

- dialect: tsql
  text: if object_id('t') is not null drop table t else begin select 1 select 2 end select a into t from u
  parts:
  - ?drop table t
  - ?select 1
  - ?select 2
  - select a into t from u

- dialect: tsql
  text: begin try exec(N'select 1') end try begin catch rollback end catch
  parts:
  - select 1
  - ?rollback

- dialect: tsql
  text: with c as (select 1 a) update t set a = 1 from c with (nolock) select 2
  parts:
  - with c as (select 1 a) update t set a = 1 from c with (nolock)
  - select 2

- dialect: ''
  text: begin select a into t from u; end
  parts:
  - select a into t from u

- dialect: tsql
  text: create or alter view v with schemabinding as with c as (select a from t) select a from c drop table u
  parts:
  - create or alter view v with schemabinding as with c as (select a from t) select a from c
  - drop table u
