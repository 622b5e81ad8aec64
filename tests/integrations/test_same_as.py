from tests.integrations.workspace import edges, harvest, harvest_log, reached, rows, write

APP_ORDERS = "CREATE TABLE public.orders (id INT, amount INT)"
RAW_ORDERS = "CREATE TABLE raw.orders (id INT, amount INT, loaded_at DATE)"
JOINS = "writer = 'same_as'"


def harvest_app(*statements):
    harvest_log(*statements, dialect="postgres", system="app", database="shop")


def test_a_table_is_joined_to_its_original_column_by_column():
    write("harvester.yaml", "same_as: {'snowflake:raw.orders': 'app:orders'}")
    harvest_app(APP_ORDERS)
    harvest_log(RAW_ORDERS)
    assert edges(JOINS) == [
        "shop.public.orders.amount -> DW.RAW.ORDERS.AMOUNT",
        "shop.public.orders.id -> DW.RAW.ORDERS.ID",
    ]


def test_schemas_pair_their_tables_and_a_change_needs_no_new_rows():
    harvest_app(APP_ORDERS, "CREATE TABLE public.only_here (id INT)")
    harvest_log(RAW_ORDERS)
    write("harvester.yaml", "same_as: {'snowflake:raw.*': 'app:public.*'}")
    harvest_log(RAW_ORDERS)
    assert rows("FROM table_edges") == [("app", "shop.public.orders", "snowflake", "DW.RAW.ORDERS")]
    write("harvester.yaml", "")
    harvest_log(RAW_ORDERS)
    assert rows("FROM table_edges") == []


def test_a_path_runs_from_postgres_through_a_bucket_into_snowflake():
    write(
        "harvester.yaml",
        "same_as: {'app:/mnt/exports': 's3://acme/exports', '@raw.landing': 's3://acme/exports'}",
    )
    harvest_app(APP_ORDERS, "COPY (SELECT amount FROM orders) TO '/mnt/exports/orders.csv'")
    harvest_log(RAW_ORDERS, "COPY INTO raw.orders FROM @raw.landing")
    assert ("DW.RAW.ORDERS", "AMOUNT") in reached("impact", "app:orders.amount")
    assert not reached("impact", "app:orders.id")


def test_one_url_joins_two_systems_by_itself():
    unloads = [
        f"UNLOAD ('SELECT amount FROM orders') TO 's3://acme/{key}'" for key in ("orders/", "orders_old/")
    ]
    harvest_log(APP_ORDERS, *unloads, dialect="redshift", database="shop")
    harvest_log(
        RAW_ORDERS, "COPY INTO raw.orders FROM 's3://acme/orders'", "COPY INTO raw.other FROM 's3://acme'"
    )
    [(source, target)] = rows(f"SELECT source_system, target_system FROM column_edges WHERE {JOINS}")
    assert (source, target) == ("redshift", "snowflake")


def test_a_pair_that_joins_nothing_is_reported():
    write("harvester.yaml", "same_as: {raw.orders: 'app:ordres'}")
    assert "same_as: raw.orders and app:ordres join nothing" in harvest_log(RAW_ORDERS)


def test_a_wildcard_on_one_side_is_refused():
    write("harvester.yaml", "same_as: {raw.*: 'app:orders'}")
    assert "on both sides" in harvest(write("a.sql", RAW_ORDERS), expect=2)
