"""`harvester export` in its readers."""

import subprocess

import networkx
import pytest

from tests.support.lakes import Warehouse
from tests.support.programs import require

NASTY = '</script><img src=x onerror=alert(1)>"] --> \\N{'


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    warehouse = Warehouse(folder, tables={"DB.PUBLIC.RAW": ["EMAIL", "AMOUNT", "STATUS"]})
    quoted = NASTY.replace('"', '""')
    warehouse.run(
        "create table orders as select email, amount * 1.1 as gross from raw where status = 'paid'",
        "create table revenue as select sum(gross) as total from orders",
        "create table mailing as select email from orders",
        "create table guessed as select * from unknown",
        f'create table "{quoted}" as select email as "{quoted}" from mailing',
    )
    (folder / "harvester.yaml").write_text('tags: {pii: ["raw.email"]}\nowners: {orders: finance}')
    warehouse.harvest("--config", folder / "harvester.yaml")
    return warehouse


def test_networkx_reads_the_json(shop):
    graph = networkx.node_link_graph(shop.cli("export", "json").json)
    assert networkx.ancestors(graph, "DB.PUBLIC.REVENUE.TOTAL") == {
        "DB.PUBLIC.ORDERS.GROSS",
        "DB.PUBLIC.RAW.AMOUNT",
    }
    assert graph.number_of_edges() == shop.sql("SELECT count(*) FROM column_edges")[0][0]
    part = networkx.node_link_graph(shop.cli("export", "json", "revenue", "--tables").json)
    assert list(networkx.topological_sort(part)) == [
        f"DB.PUBLIC.{name}" for name in ("RAW", "ORDERS", "REVENUE")
    ]


def test_graphviz_draws_every_edge_and_the_names_as_they_are(shop):
    source = shop.cli("export", "dot").stdout
    svg = subprocess.run(
        [require("dot"), "-Tsvg"], input=source, capture_output=True, text=True, check=True
    ).stdout
    assert svg.count('class="edge"') == shop.sql("SELECT count(*) FROM column_edges")[0][0]
    assert "&lt;img src=x" in svg
    assert "\\N{" in svg


def test_mermaid_labels_cannot_end_early(shop):
    lines = shop.cli("export", "mermaid", "mailing", "--tables").stdout.splitlines()
    assert [line.count('"') for line in lines] == [0, 2, 2, 2, 2, 0, 0, 0]
    assert not any("<" in line for line in lines)
