"""PostgreSQL as the judge: the columns that it says a view depends on are the sources of our edges."""

import pytest

from harvester import analyze
from harvester.masking.mask import mask
from tests.support.postgres import running_postgres

TABLES = {
    "orders": {"id": "int", "customer": "int", "amount": "numeric", "placed": "date", "tags": "text[]"},
    "customers": {"id": "int", "name": "text", "boss": "int", "doc": "jsonb"},
    "refunds": {"id": "int", "amount": "numeric", "reason": "text"},
}
# PostgreSQL also counts a column that is selected and then never used, so these have none.
VIEWS = [
    "select * from orders",
    "select o.*, c.name from orders o join customers c on c.id = o.customer",
    "select id, reason, placed from orders join refunds using (id)",
    "select id, reason from orders full join refunds using (id)",
    "select reason from orders natural join refunds",
    "select customer, sum(amount) filter (where placed > '2026-01-01') as s from orders group by 1",
    "select count(*) as n from orders group by rollup (customer, placed) having max(amount) > 1",
    "select rank() over w as r from orders window w as (partition by customer order by placed)",
    "select percentile_cont(0.5) within group (order by amount) as median from orders",
    "select string_agg(name, ',' order by boss) as names from customers",
    "select distinct on (customer) amount from orders order by customer, placed desc",
    "select name from customers c where exists (select from orders o where o.customer = c.id)",
    "select name from customers where id in (select customer from orders where amount > 5)",
    "select (select max(amount) from orders where customer = c.id) as top from customers c",
    "select name, m from customers c, lateral (select max(amount) as m from orders where customer = c.id) l",
    "select tag, n from orders, unnest(tags) with ordinality as t(tag, n)",
    "select key, value from customers, jsonb_each_text(doc)",
    "select doc -> 'a' ->> 'b' as b, doc #>> '{c,d}' as d from customers where name ~ 'x'",
    "select tags[customer] as tag from orders",
    "select to_jsonb(r) as doc from (select id, reason from refunds) r",
    "select case when reason is null then amount else 0 end as kept from refunds",
    "select amount from orders union all select amount from refunds",
    "select id from orders except select id from refunds",
    "with paid as (select customer, amount from orders) select sum(amount) as s from paid group by customer",
    "with orders as (select reason as id from refunds) select id from orders",
    "with recursive up as (select id, boss from customers union select c.id, c.boss from customers c "
    "join up on up.boss = c.id) select id from up",
    "select x, y from refunds as r(x, y)",
    "select amount as id from orders order by id limit 3",
    "select sum(amount) as id from orders group by id",
    "select day from orders, generate_series(placed, placed + 3, interval '1 day') as day",
]
DEPENDENCIES = """
SELECT refobjid::regclass::text, attname
FROM pg_depend
JOIN pg_rewrite ON pg_rewrite.oid = objid
JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
WHERE ev_class = 'v'::regclass AND refobjid <> ev_class
"""


@pytest.fixture(scope="module")
def session():
    with running_postgres() as server, server.connect() as session:
        for table, columns in TABLES.items():
            session.execute(f"create table {table} ({', '.join(map(' '.join, columns.items()))})")
        yield session


@pytest.mark.parametrize("query", VIEWS)
def test_a_view_has_an_edge_from_each_column_that_it_depends_on(session, query):
    sql = f"create view v as {query}"
    with session.transaction(force_rollback=True):
        session.execute(sql)
        expected = set(session.execute(DEPENDENCIES))
        columns = {column.name for column in session.execute("select * from v").description}
    lineage = analyze(mask(sql, "postgres"), "postgres", tables=TABLES)
    assert not lineage.gaps
    assert {
        (edge.source_table, edge.source_column) for edge in lineage.edges if edge.source_column
    } == expected
    assert {edge.target_column for edge in lineage.edges if edge.target_column} <= columns
