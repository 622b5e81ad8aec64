"""A path is a location in every answer, however it is spelled."""

import pytest

from harvester import Lake
from tests.support.answers import ask
from tests.support.browser import chromium, opened
from tests.support.lakes import Warehouse

# As the SQL has it, and as the lake names it.
PATHS = {
    "s3://drop/orders.csv": "s3://drop/orders.csv",
    "/data/orders.csv": "/data/orders.csv",
    "data/orders.csv": "data/orders.csv",
    "../orders.v2.csv": "../orders.v2.csv",
    "trips.csv": "trips.csv",
    "dump": "./dump",
}
EACH_PATH = pytest.mark.parametrize(
    ("table", "path"), [(f"t{n}", path) for n, path in enumerate(PATHS.values())]
)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    tables = {f"db.public.t{n}": ["email"] for n in range(len(PATHS))}
    warehouse = Warehouse(tmp_path_factory.mktemp("loads"), "postgres", tables=tables)
    warehouse.run(*(f"copy t{n} from '{path}'" for n, path in enumerate(PATHS)))
    warehouse.run("copy t0 to 'out/emails.csv'")
    warehouse.harvest()
    return warehouse


@EACH_PATH
def test_a_load_is_an_origin_and_its_path_can_be_asked_about(loaded, table, path):
    lake = Lake(loaded.lake)
    assert [(end.table_name, end.state) for end in lake.upstream(f"{table}.email").origins] == [
        (path, "origin")
    ]
    assert lake.impact(path).tables[0].table_name == f"db.public.{table}"


def test_loads_are_complete_and_an_unload_is_no_table(loaded):
    coverage = ask(loaded, "coverage")
    assert (coverage["origin"], coverage["end_to_end"]) == (len(PATHS), 1)
    copies = ask(loaded, "audit", "t0.email")["copies"]
    assert [(copy["table_name"], copy["unload"]) for copy in copies] == [("out/emails.csv", True)]
    nodes = loaded.cli("export", "json", "--tables").json["nodes"]
    locations = {node["table_name"] for node in nodes if node["kind"] == "location"}
    assert locations == {*PATHS.values(), "out/emails.csv"}


def test_the_page_shows_a_path_whole(loaded):
    Lake(loaded.lake).explore(out=loaded.folder / "page.html")
    with chromium() as browser, opened(browser, loaded.folder / "page.html") as page:
        for path in PATHS.values():
            card = page.locator(f'.card[data-name="{path}"]')
            assert card.locator("strong").text_content() == path
            assert card.locator("small").text_content().endswith("location")
        assert page.locator('.card[data-name="db.public.t0"] strong').text_content() == "t0"
