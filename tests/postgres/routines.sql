-- For test_routines.py. A case has its definitions, and after `-- run` what a client then sends.
-- It writes tables in a schema of its own name, from the tables of `src`. The columns `spare` are never used.

create schema src;
create table src.orders (id int, cust int, amt int, qty int, cur int, spare int);
insert into src.orders values (1, 1, 100, 2, 1, 0), (2, 1, 250, 3, 2, 0), (3, 2, 40, 7, 1, 0), (4, 3, 900, 1, 3, 0);
create table src.rates (cur int, rate int, fee int, spare int);
insert into src.rates values (1, 11, 5, 0), (2, 13, 6, 0), (3, 17, 8, 0);
create table src.tree (id int, parent int, weight int, spare int);
insert into src.tree values (1, 0, 3, 0), (2, 1, 5, 0), (3, 2, 9, 0), (4, 1, 20, 0);

-- case: sql_scalar
create table sql_scalar.t (id int, eur int, twice int, atomic int);
create function sql_scalar.eur(a int, c int, ignored int) returns int language sql
    as $$ select a * rate from src.rates where cur = c $$;
create function sql_scalar.twice(int, int) returns int language sql immutable return $2 * 2;
create function sql_scalar.fee(c int) returns int language sql
    begin atomic select fee from src.rates where cur = c; end;
-- run
insert into sql_scalar.t
select id, sql_scalar.eur(amt, cur, spare), sql_scalar.twice(spare, qty), sql_scalar.fee(cur) from src.orders;

-- case: plpgsql_scalar
create table plpgsql_scalar.t (price int, named int);
create function plpgsql_scalar.price(a int, c int default 1, n int default 0) returns int language plpgsql as $$
declare
    r int;
    extra int := 0;
begin
    select rate into r from src.rates where cur = c;
    if n > 2 then
        extra := (select max(fee) from src.rates);
    end if;
    return a * r + extra;
end $$;
-- run
insert into plpgsql_scalar.t
select plpgsql_scalar.price(amt, cur, qty), plpgsql_scalar.price(n => 5, a => cust) from src.orders;

-- case: sql_table
create table sql_table.t (id int, total int);
create table sql_table.whole (rate int);
create function sql_table.big(floor int) returns table (id int, total int, spare int) language sql
    as $$ select id, amt * qty, spare from src.orders where amt > floor $$;
create function sql_table.rates() returns setof src.rates language sql as 'select * from src.rates';
-- run
insert into sql_table.t select id, total from sql_table.big(50);
insert into sql_table.whole select r.rate from sql_table.rates() r;

-- case: plpgsql_table
create table plpgsql_table.t (a int, b int);
create table plpgsql_table.u (cust int, a int);
create function plpgsql_table.pairs() returns table (a int, b int) language plpgsql as $$
begin
    return query select o.amt, o.qty from src.orders o;
    for a, b in select rate, fee from src.rates loop
        return next;
    end loop;
end $$;
create function plpgsql_table.scaled(k int) returns setof int language plpgsql as $$
begin
    return query select weight * k from src.tree;
end $$;
-- run
insert into plpgsql_table.t select * from plpgsql_table.pairs();
insert into plpgsql_table.u select o.cust, s from src.orders o, lateral plpgsql_table.scaled(o.qty) s;

-- case: out_parameters
create table out_parameters.t (total int, most int, grown int);
create table out_parameters.u (low int, high int);
create procedure out_parameters.sums(out total int, out most int, inout grown int) language plpgsql as $$
begin
    select sum(amt), max(qty) into total, most from src.orders;
    grown := grown + (select sum(fee) from src.rates);
end $$;
create procedure out_parameters.load() language plpgsql as $$
declare
    a int; b int; c int;
begin
    select sum(weight) into c from src.tree;
    call out_parameters.sums(a, b, c);
    insert into out_parameters.t values (a, b, c);
end $$;
create function out_parameters.span(out low int, out high int) language sql
    as $$ select min(rate), max(fee) from src.rates $$;
-- run
call out_parameters.load();
insert into out_parameters.u select low, high from out_parameters.span();

-- case: nested
create table nested.t (cust int, net int);
create function nested.rate(c int) returns int language sql as $$ select rate from src.rates where cur = c $$;
create function nested.net(a int, c int) returns int language plpgsql as $$ begin return a * nested.rate(c); end $$;
create function nested.store(who int, what int) returns void language sql as $$ insert into nested.t values (who, what) $$;
create function nested.load() returns void language plpgsql as $$
begin
    perform nested.store(cust, nested.net(amt, cur)) from src.orders;
end $$;
-- run
select nested.load();

-- case: recursion
create table recursion.t (id int, total int, swapped int);
create function recursion.upward(node int) returns int language plpgsql as $$
declare
    r record;
begin
    select parent, weight into r from src.tree where id = node;
    if not found or r.parent >= node then
        return 0;
    end if;
    return r.weight + recursion.upward(r.parent);
end $$;
create function recursion.swap(a int, b int, n int) returns int language plpgsql as $$
begin
    if n = 0 then return a; end if;
    return recursion.swap(b, a, n - 1);
end $$;
-- run
insert into recursion.t select id, recursion.upward(id), recursion.swap(amt, qty, id % 2) from src.orders;

-- case: cursors
create table cursors.t (id int, value int);
create table cursors.u (rate int);
create procedure cursors.load() language plpgsql as $$
declare
    big cursor (floor int) for select id, amt, spare from src.orders where qty > floor;
    other refcursor;
    i int; a int; s int;
    r src.rates%rowtype;
begin
    open big(1);
    loop
        fetch big into i, a, s;
        exit when not found;
        insert into cursors.t values (i, a);
    end loop;
    close big;
    open other for select * from src.rates order by cur;
    fetch other into r;
    insert into cursors.u values (r.rate);
    close other;
end $$;
-- run
call cursors.load();

-- case: loops
create table loops.t (cust int, running int);
create table loops.counted (n int);
create table loops.each (fee int);
create table loops.late (previous int);
create procedure loops.load() language plpgsql as $$
declare
    r record;
    running int := 0;
    previous int := 0;
    n int := 0;
    fees int[] := array(select fee from src.rates);
    f int;
begin
    for r in select * from src.orders order by id loop
        running := running + r.amt;
        insert into loops.late values (previous);
        previous := r.qty;
        continue when r.cur = 2;
        insert into loops.t values (r.cust, running);
    end loop;
    while n < (select max(weight) from src.tree) loop
        n := n + 1;
    end loop;
    insert into loops.counted values (n);
    foreach f in array fees loop
        insert into loops.each values (f);
    end loop;
end $$;
-- run
call loops.load();

-- case: scratch
create table scratch.t (cust int, total int, fee int);
create procedure scratch.load() language plpgsql set search_path = scratch, src as $$
begin
    create temp table sums as select cust, min(cur) as cur, sum(amt) as total, 0 as fee, max(spare) as spare
        from orders group by cust;
    update sums set fee = rates.fee from rates where rates.cur = sums.cur;
    delete from t;
    insert into t select cust, total, fee from sums;
    drop table sums;
end $$;
-- run
call scratch.load();

-- case: branches
create table branches.t (picked int);
create table branches.guarded (fee int);
create table branches.returned (amt int);
create function branches.load() returns void language plpgsql as $$
declare
    v int;
    kept int;
begin
    v := (select max(spare) from src.orders);
    v := (select max(rate) from src.rates);
    insert into branches.t values (v) returning picked into kept;
    insert into branches.returned values (kept);
    if (select sum(qty) from src.orders) > 13 then
        return;
    end if;
    insert into branches.guarded select fee from src.rates;
exception when division_by_zero then
    raise notice 'never';
end $$;
-- run
select branches.load();

-- case: before_row
create table before_row.t (amt int, cur int, eur int, qty int);
create function before_row.convert() returns trigger language plpgsql as $$
begin
    new.eur := new.amt * (select rate from src.rates where cur = new.cur);
    if new.qty > 5 then
        return null;
    end if;
    return new;
end $$;
create trigger convert before insert on before_row.t for each row execute function before_row.convert();
-- run
insert into before_row.t (amt, cur, qty) select amt, cur, qty from src.orders;

-- case: after_row
create table after_row.t (id int, amt int, qty int);
create table after_row.trail (id int, change int);
create table after_row.big (qty int);
create table after_row.never (amt int);
create function after_row.note() returns trigger language plpgsql as $$
begin
    if tg_op = 'UPDATE' then
        insert into after_row.trail values (new.id, new.amt - old.amt);
    end if;
    return null;
end $$;
create function after_row.big() returns trigger language plpgsql
    as $$ begin insert into after_row.big values (new.qty); return null; end $$;
create function after_row.never() returns trigger language plpgsql
    as $$ begin insert into after_row.never values (old.amt); return null; end $$;
create trigger note after insert or update on after_row.t for each row execute function after_row.note();
create trigger big after insert on after_row.t for each row when (new.amt > 200) execute function after_row.big();
create trigger never after delete on after_row.t for each row execute function after_row.never();
create trigger disabled after update on after_row.t for each row execute function after_row.never();
alter table after_row.t disable trigger disabled;
-- run
insert into after_row.t select id, amt, qty from src.orders;
update after_row.t set amt = amt * (select max(rate) from src.rates);

-- case: transition
create table transition.t (cust int, amt int);
create table transition.sums (cust int, total int);
create table transition.gone (amt int);
create function transition.sum() returns trigger language plpgsql as $$
begin
    insert into transition.sums select cust, sum(amt) from added group by cust;
    return null;
end $$;
create function transition.keep() returns trigger language plpgsql
    as $$ begin insert into transition.gone select amt from removed; return null; end $$;
create trigger sum after insert on transition.t referencing new table as added
    for each statement execute function transition.sum();
create trigger keep after delete on transition.t referencing old table as removed
    for each statement execute function transition.keep();
-- run
insert into transition.t select cust, amt from src.orders;
delete from transition.t where cust = 1;

-- case: instead
create table instead.stored (doubled int, qty int);
create table instead.other (amt int, qty int);
create view instead.v as select amt, qty from instead.other;
create function instead.put() returns trigger language plpgsql
    as $$ begin insert into instead.stored values (new.amt * 2, new.qty); return new; end $$;
create trigger put instead of insert on instead.v for each row execute function instead.put();
-- run
insert into instead.v select amt, qty from src.orders;

-- case: rules
create table rules.t (id int, amt int);
create table rules.copy (amt int);
create table rules.door (rate int, fee int);
create table rules.behind (total int);
create rule copy as on insert to rules.t where new.id > 1 do also insert into rules.copy values (new.amt);
create rule door as on insert to rules.door do instead insert into rules.behind values (new.rate + new.fee);
create rule disabled as on insert to rules.t do also insert into rules.behind values (new.amt);
alter table rules.t disable rule disabled;
-- run
insert into rules.t select id, amt from src.orders;
insert into rules.door select rate, fee from src.rates;

-- case: views
create function views.eur(a int, c int) returns int language sql stable
    as $$ select a * rate from src.rates where cur = c $$;
create function views.heavy(floor int) returns table (node int, kilos int) language plpgsql
    as $$ begin return query select id, weight from src.tree where weight > floor; end $$;
create view views.priced as select id, views.eur(amt, cur) as eur from src.orders;
create view views.weights as select kilos from views.heavy(4);
create table views.t (eur int);
-- run
insert into views.t select eur from views.priced;

-- case: overloads
create table overloads.t (one int, two int);
create function overloads.f(a int) returns int language sql as $$ select a + max(fee) from src.rates $$;
create function overloads.f(a int, b int) returns int language sql as $$ select b + max(weight) from src.tree $$;
-- run
insert into overloads.t select overloads.f(amt), overloads.f(spare, qty) from src.orders;

-- case: constant_text
create table constant_text.t (amt int, fee int);
create procedure constant_text.load() language plpgsql as $$
declare
    f int;
begin
    execute 'select max(fee) from src.rates' into f;
    execute 'insert into constant_text.t select amt, $1 from src.orders' using f;
end $$;
-- run
call constant_text.load();

-- case: whole_rows
create table whole_rows.t (total int, fee int);
create function whole_rows.total(o src.orders) returns int language sql as $$ select o.amt * o.qty $$;
create function whole_rows.rate(c int) returns src.rates language plpgsql as $$
declare
    r src.rates;
begin
    select * into r from src.rates where cur = c;
    return r;
end $$;
-- run
insert into whole_rows.t select whole_rows.total(o), (whole_rows.rate(o.cur)).fee from src.orders o;

-- case: update_of
create table update_of.t (id int, amt int, qty int, stamp int);
create table update_of.trail (amt int);
create table update_of.second (doubled int);
create function update_of.stamp() returns trigger language plpgsql as $$
begin
    select max(fee) + old.qty into new.stamp from src.rates;
    return new;
end $$;
create function update_of.note() returns trigger language plpgsql
    as $$ begin insert into update_of.trail select new.amt; return null; end $$;
create function update_of.pass() returns trigger language plpgsql
    as $$ begin insert into update_of.second (doubled) values (new.amt * 2); return null; end $$;
create trigger stamp before update on update_of.t for each row execute function update_of.stamp();
create trigger note after update of amt on update_of.t for each row execute function update_of.note();
create trigger pass after insert on update_of.trail for each row execute function update_of.pass();
-- run
insert into update_of.t (id, qty) select id, qty from src.orders;
update update_of.t set amt = o.amt from src.orders o where o.id = t.id;

-- case: whole_new
create table whole_new.t (id int, amt int);
create table whole_new.history (id int, amt int);
create table whole_new.documents (body text);
create function whole_new.keep() returns trigger language plpgsql as $$
begin
    insert into whole_new.history select new.*;
    insert into whole_new.documents values (to_jsonb(new)::text);
    return new;
end $$;
create trigger keep after insert on whole_new.t for each row execute function whole_new.keep();
-- run
insert into whole_new.t select id, amt from src.orders;

-- case: upsert
create table upsert.t (cust int primary key, total int, seen int);
create table upsert.merged (cur int, rate int);
create function upsert.add(p_cust int, p_amt int) returns void language plpgsql as $$
begin
    update upsert.t set total = total + p_amt where cust = p_cust;
    if not found then
        insert into upsert.t values (p_cust, p_amt, 1);
    end if;
end $$;
create procedure upsert.load() language plpgsql as $$
<<top>>
declare
    amt int := (select max(fee) from src.rates);
begin
    perform upsert.add(o.cust, o.amt) from src.orders o;
    declare
        amt int := (select max(spare) from src.rates);
    begin
        merge into upsert.merged m using src.rates r on r.cur = m.cur
        when not matched then insert values (r.cur, r.rate + top.amt);
    end;
end $$;
-- run
call upsert.load();

-- case: counts
create table counts.t (label int, k int);
create procedure counts.load() language plpgsql as $$
declare
    label int; k int := 0;
    xs int[] := '{}';
    q alias for label;
begin
    case (select min(rate) from src.rates) when 11 then q := (select sum(weight) from src.tree); else q := 0; end case;
    for i in 1 .. (select max(cust) from src.orders) loop
        xs[i] := i;
        k := k + xs[i];
    end loop;
    insert into counts.t values (label, k);
end $$;
-- run
call counts.load();

-- case: blocks
create table blocks.t (cust int, total int);
create table blocks.moved (amt int);
create table blocks.summed (total int);
create function blocks.move() returns setof int language sql
    as $$ insert into blocks.moved select amt from src.orders returning amt $$;
create function blocks.total(variadic xs int[]) returns int language sql as $$ select sum(x)::int from unnest(xs) x $$;
create procedure blocks.load(k int) language sql as $$
    create temp table if not exists nothing_here (a int);
    insert into blocks.t select cust, blocks.total(amt, qty, k) from src.orders;
$$;
-- run
call blocks.load(3);
insert into blocks.summed select sum(m) from blocks.move() m;

-- case: generated
create function generated.rate(c int) returns int language sql immutable as $$ select rate from src.rates where cur = c $$;
create table generated.t (cur int, rate int generated always as (generated.rate(cur)) stored, qty int);
-- run
insert into generated.t (cur, qty) select cur, qty from src.orders;

-- case: filters
create function filters.wanted(q int) returns boolean language sql as $$ select q < max(weight) / 4 from src.tree $$;
create table filters.t (amt int);
-- run
insert into filters.t select amt from src.orders where filters.wanted(qty);
