import re
from pathlib import Path

import pytest

from harvester.lake.reader import open_reader
from harvester.lake.views import PUBLIC_VIEWS
from tests.support.stored import commit_rows

PAGE, USAGE = ((Path(__file__).parents[2] / f"docs/{name}.md").read_text() for name in ("lake", "usage"))


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    lake = tmp_path_factory.mktemp("manual")
    commit_rows(lake)
    with open_reader(lake) as reader:
        yield reader.db


def test_the_manual_lists_each_views_columns(db):
    listed = {}
    for view in PUBLIC_VIEWS:
        cell = re.search(rf"^\| `{view}` \|.*?\|(.*)\|$", PAGE + USAGE, re.MULTILINE)[1]
        named = re.findall(r"(those of )?`(\w+)`", cell)
        listed[view] = [column for is_view, name in named for column in (listed[name] if is_view else [name])]
    assert listed == {view: db.table(view).columns for view in PUBLIC_VIEWS}


def test_the_manuals_queries_run(db):
    queries = re.search(r"```sql\n(.*?)```", PAGE, re.DOTALL)[1].split("\n\n")
    assert [db.execute(query).fetchall() for query in queries] == [[]] * 5
