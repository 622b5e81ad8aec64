-- One query a line. PostgreSQL also counts a column that is selected and then never used, so these have none.
select * from orders
select o.*, c.name from orders o join customers c on c.id = o.customer
select id, reason, placed from orders join refunds using (id)
select id, reason from orders full join refunds using (id)
select reason from orders natural join refunds
select customer, sum(amount) filter (where placed > '2026-01-01') as s from orders group by 1
select count(*) as n from orders group by rollup (customer, placed) having max(amount) > 1
select rank() over w as r from orders window w as (partition by customer order by placed)
select percentile_cont(0.5) within group (order by amount) as median from orders
select string_agg(name, ',' order by boss) as names from customers
select distinct on (customer) amount from orders order by customer, placed desc
select name from customers c where exists (select from orders o where o.customer = c.id)
select name from customers where id in (select customer from orders where amount > 5)
select (select max(amount) from orders where customer = c.id) as top from customers c
select name, m from customers c, lateral (select max(amount) as m from orders where customer = c.id) l
select tag, n from orders, unnest(tags) with ordinality as t(tag, n)
select key, value from customers, jsonb_each_text(doc)
select doc -> 'a' ->> 'b' as b, doc #>> '{c,d}' as d from customers where name ~ 'x'
select tags[customer] as tag from orders
select to_jsonb(r) as doc from (select id, reason from refunds) r
select case when reason is null then amount else 0 end as kept from refunds
select amount from orders union all select amount from refunds
select id from orders except select id from refunds
with paid as (select customer, amount from orders) select sum(amount) as s from paid group by customer
with orders as (select reason as id from refunds) select id from orders
with recursive up as (select id, boss from customers union select c.id, c.boss from customers c join up on up.boss = c.id) select id from up
select x, y from refunds as r(x, y)
select amount as id from orders order by id limit 3
select sum(amount) as id from orders group by id
select day from orders, generate_series(placed, placed + 3, interval '1 day') as day
select date_part('year', placed) from orders
select json_agg(name) from customers
select substring(name from id for boss), position('a' in name), overlay(name placing 'a' from id), trim(leading 'x' from name), extract(year from now()) from customers
select trim(name), char_length(name), ceil(id), coalesce(id, boss), nullif(id, boss), greatest(id, boss), string_agg(name, ',') over () from customers
select (id + 1)::int, (id + 2)::text, (id + boss)::numeric(10,2), (id+3)::bigint, (id > 1)::boolean, (id + 4)::double precision, (name || 'a')::varchar(3) from customers
select case when id > 1 then boss end, case when id > 1 then 'a' else name end, array[id], exists(select from orders where customer = c.id) from customers c
select placed::timestamp at time zone 'utc', (select max(r.amount) from refunds r), pg_catalog.abs(id), tags[1] from orders
select power(id, 2), mod(id, 2), div(amount, 2), sqrt(amount), to_char(placed, 'y'), date_trunc('day', placed), array_length(tags, 1), unnest(tags), generate_series(1, id) from orders
select @ amount from orders
select @amount + id as a, |/ customer as b, id * @ customer as c from orders
select reason(r) from refunds r
select name from customers order by id using >
select reason from orders join refunds using (id) as j
select name, reason from customers, orders join refunds using (id)
select reason from customers, orders natural join refunds
select name, reason from customers c join (orders o join refunds using (id)) on o.customer = c.boss
select x.* from customers, xmltable('/r' passing (name::xml) columns a int path '@a', b text not null) x
select xmlelement(name item, xmlattributes(id as k), name), xmlforest(boss as b) from customers
select xmlserialize(content name::xml as text), xmlparse(document name), xmlpi(name php, name), xmlroot(name::xml, version '1.0', standalone yes), xmlexists('/a' passing by ref (name::xml) by value) from customers
select name is nfc normalized as a, name::xml is document as b, normalize(name, nfd), collation for (name) from customers
select name from customers where name::inet <<= '10.0.0.0/8' and doc ?| array['a'] and doc @? '$.a' and id > -1
select point(id, boss) <-> '0,0' d, name ^@ 'a' as p, doc #- '{a}' as q, doc ? 'k' as k from customers
select name from customers where name like any (array['a', 'b']) and boss = any (array[1,2]) and name similar to 'a' and name::varchar in ('a', 'b')
select name collate "C" from customers order by name collate "POSIX"
select name from customers tablesample bernoulli (1 + 2) repeatable (3)
select name from customers order by id fetch first 3 rows with ties
select v.n, f.k from (values (1)) v(n) left join jsonb_each('{}') f(k, x) on true cross join customers c where c.id = n
select sum(amount) over (order by placed groups between 1 preceding and current row exclude ties) from orders
select customer, grouping(customer), count(*) from orders group by distinct cube (customer), rollup (placed)
select x.a from customers, jsonb_to_record(doc) as x(a int, b text)
select t.a, t.b from orders, rows from (unnest(tags), generate_series(1, id)) with ordinality t(a, b, n)
select id between symmetric 1 and boss as b, name ilike 'a' escape '!' as l, id is distinct from boss as d, id isnull as n from customers
select make_interval(days => id), concat_ws(',', variadic tags), format('%s', amount) from orders
select (jsonb_each(doc)).key, (c).name from customers c
select mode() within group (order by amount), rank(1) within group (order by id) from orders
select id from orders where (id, customer) < all (select id, boss from customers) for update of orders skip locked
select (select name from customers limit 1 offset o.id) from orders o
select v.x from orders o, lateral (values (o.id), (o.customer)) v(x)
select tags[id:customer], (array[id])[1] from orders
select amount from only orders where id operator(pg_catalog.=) customer
-- From release 16, 17 or 18 on
select json_object('a' : id, name value boss absent on null with unique keys returning jsonb) from customers
select json_object('a' value doc format json, 'b' : id null on null) as o from customers
select json_array(id, name, doc format json null on null returning jsonb) from customers
select json_array(select reason from refunds returning jsonb)
select json_objectagg(name : id absent on null returning json) from customers
select json_objectagg(name value id) filter (where boss > 1) from customers
select json_arrayagg(name order by id desc null on null returning jsonb) from customers
select json_arrayagg(name) over (partition by id) from customers
select json_value(doc, '$.a' passing id as x, boss as y returning text default 'a' on empty error on error) from customers
select json_query(doc, '$.a' returning jsonb with conditional array wrapper keep quotes empty array on empty null on error) from customers
select json_query(doc, '$.a' omit quotes on scalar string) from customers
select json_exists(doc, '$.a ? (@ > $x)' passing id as x false on error) from customers
select json(name with unique keys), json_scalar(id), json_serialize(doc returning bytea) from customers
select name is json object with unique keys as a, doc is not json scalar as b from customers
select x.* from customers, json_table(doc, '$[*]' columns (n for ordinality, a int path '$.a' default 1 on empty, e boolean exists path '$.e', j jsonb format json path '$.j' with wrapper, nested path '$.b[*]' as p columns (b text path '$'))) x
select x.a from customers, json_table(doc, '$[*] ? (@ > $n)' passing id as n columns (a int) error on error) x
select any_value(name), json_agg_strict(id) from customers
select (placed, placed) overlaps (now(), now()), placed::timestamptz at local, interval '1 day' * id, current_date, row(id, amount) is null as r from orders
