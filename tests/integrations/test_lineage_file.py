import pytest

from tests.integrations.workspace import edges, harvest, harvest_log, reached, rows, write

ORDERS = "CREATE TABLE raw.orders (id INT, amount INT, email TEXT)"
REVENUE = "CREATE TABLE marts.revenue AS SELECT sum(amount) AS total FROM raw.orders"
DECLARED = "evidence = 'declared'"


def declare(text, **options):
    return harvest(write("lineage.yaml", text), **options)


def test_every_way_to_write_an_edge():
    harvest_log(ORDERS, REVENUE)
    said = declare("""
        nodes:
          - {name: "ml:features", owner: science}
          - board
        edges:
          - revenue.total -> board
          - From: [orders.amount, snowflake:dw.raw.orders.id]
            Target: features.spend
            transform: Aggregation
            expression: sum(amount) * 1.1 + length('secret')
            job: train.py
          - from: raw.orders
            to: features
            columns: [id, {contact: email}, amount -> cents]
          - from: {table: orders, column: id}
            to: s3://key:secret@lake/ids?token=secret
            transform: group by
    """)
    assert "matches nothing" not in said
    assert edges(DECLARED) == [
        "DW.MARTS.REVENUE.TOTAL -> board.*",
        "DW.RAW.ORDERS.AMOUNT -> features.cents",
        "DW.RAW.ORDERS.AMOUNT -> features.spend",
        "DW.RAW.ORDERS.EMAIL -> features.contact",
        "DW.RAW.ORDERS.ID -> features.id",
        "DW.RAW.ORDERS.ID -> features.spend",
        "DW.RAW.ORDERS.ID -> s3://lake/ids.*",
    ]
    [(system, transform, expression, job)] = rows(
        "SELECT DISTINCT target_system, transform, expression, writer FROM column_edges "
        "WHERE target_column = 'spend'"
    )
    assert (system, transform, job) == ("ml", "aggregation", "train.py")
    assert "* 1.1" in expression and "secret" not in expression
    assert edges("kind = 'indirect' AND transform = 'group_by'") == ["DW.RAW.ORDERS.ID -> s3://lake/ids.*"]
    assert ("board", None) in reached("impact", "orders.amount")


def test_no_harvest_erases_an_edge_and_removing_it_ends_it():
    harvest_log(ORDERS, REVENUE)
    declare("- orders.id -> revenue.total\n- orders.email -> revenue.total")
    harvest_log(REVENUE.replace("CREATE", "CREATE OR REPLACE"), day=2)
    assert len(edges(DECLARED)) == 2
    declare("# a comment moves the line\n- orders.id -> revenue.total")
    history = f"SELECT source_column, valid_to IS NULL FROM edge_history WHERE {DECLARED} ORDER BY 1"
    assert rows(history) == [("EMAIL", False), ("ID", True)]
    declare("edges:")
    assert rows(history) == [("EMAIL", False), ("ID", False)]


def test_the_same_file_again_commits_nothing():
    declare("nodes: [a, b]\nedges: [a -> b]")
    declare("nodes: [a, b]\nedges: [a -> b]")
    assert rows("SELECT count(*) FROM snapshots") == [(1,)]


def test_an_unknown_name_is_reported_with_its_line_and_joins_up_later():
    harvest_log(ORDERS)
    said = declare("""
        edges:
          - from: orders.amount
            to: marts.revenue.total
          - ordres.id -> orders.id
          - orders.id -> orders.emial
    """)
    assert "lineage.yaml, line 3: marts.revenue.total matches nothing" in said
    assert "line 4: ordres.id matches nothing in the lake (it could be snowflake:DW.RAW.ORDERS)" in said
    assert "line 5: DW.RAW.ORDERS has no column emial" in said
    assert rows("SELECT count(*) FROM gaps WHERE reason = 'unknown_name'") == [(3,)]
    harvest_log("CREATE TABLE marts.revenue (total INT)", day=2)
    assert edges("target_table LIKE '%REVENUE'") == ["DW.RAW.ORDERS.AMOUNT -> DW.MARTS.REVENUE.TOTAL"]
    assert rows("SELECT count(*) FROM gaps WHERE reason = 'unknown_name'") == [(2,)]


def test_an_ambiguous_name_is_never_guessed():
    harvest_log(ORDERS, ORDERS.replace("raw", "old"))
    said = declare("nodes: [board]\nedges: [orders.id -> board]")
    assert "orders.id is ambiguous (it could be snowflake:DW.OLD.ORDERS, snowflake:DW.RAW.ORDERS)" in said
    assert edges("source_system = 'snowflake'") == []


def test_an_edge_that_the_log_shows_appears_once():
    harvest_log(ORDERS, REVENUE)
    declare("- orders.amount -> revenue.total")
    assert rows("SELECT evidence FROM column_edges") == [("parsed",)]


def test_owners_and_tags_go_with_the_file():
    harvest(write("catalog.sql", ORDERS), "--catalog", "catalog.sql", "--dialect", "postgres")
    labels = "SELECT owner, tags FROM catalog_columns WHERE column_name = 'email'"
    declare("nodes: [crm]\nedges: [{from: crm.mail, to: orders.email, owner: sales, tags: 'pii, gdpr'}]")
    assert rows(labels) == [("sales", ["gdpr", "pii"])]
    assert rows("SELECT state FROM coverage WHERE column_name = 'email'") == [("traced",)]
    declare("nodes: [crm]\nedges: [crm.mail -> orders.email]")
    assert rows(labels) == [(None, [])]


def test_a_name_makes_a_file_the_same_wherever_it_is():
    harvest(write("old/lineage.yaml", "name: jobs\nnodes: [a, b]\nedges: [a -> b]"))
    harvest(write("new/jobs.yml", "name: jobs\nnodes: [a, b]\nedges: [b -> a]"))
    assert edges() == ["b.* -> a.*"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("edges:\n  - form: a\n    to: b", "line 2: unknown key `form`. Did you mean `from`?"),
        ("edges:\n  - from: a", "line 2: `to` is missing"),
        ("edges:\n  - from: a\n    to: b\n    transform: x * 2", "line 4: `transform` is not one"),
        ("edges:\n  - from: [[a]]\n    to: b", "line 2: expected a name"),
        ("edges:\n  - just words", "line 2: expected the keys from, to"),
        ("edges:\n  - {from: a, source: b, to: c}", "line 2: `source` repeats `from`"),
        ("edges: [", "is not valid YAML"),
    ],
)
def test_a_mistake_names_its_line_and_changes_nothing(text, message, tmp_path):
    assert message in declare(text, expect=2)
    assert not (tmp_path / "lake").exists()
