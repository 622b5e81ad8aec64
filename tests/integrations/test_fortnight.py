"""Two weeks of a small team, on a real PostgreSQL with real dbt. The dates are made up."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
import yaml

from tests.integrations.workspace import harvest, write, write_lines
from tests.operation.conftest import webhook  # noqa: F401
from tests.support.cli import cli
from tests.support.dbt import running_dbt
from tests.support.postgres import running_postgres

SET_UP = (
    *(f"create role {name} login superuser" for name in ("app", "dbt", "ann")),
    "create role bi login in role pg_read_all_data",
    "create role kiosk login in role pg_read_all_data",
    "create schema raw",
    "create table raw.orders (id serial, price int, discount int, status text)",
    "create table raw.people (id int, email text, phone text)",
    "create table raw.targets (region text, goal int, note text)",
    "insert into raw.people values (1, 'a@example.com', '1')",
)
READS = {
    "bi": ("select revenue from marts.totals", "select goal from raw.targets"),
    "kiosk": ("select phone from marts.contacts",),
}
# Each is its edits, and what it breaks.
PULL_REQUESTS = [
    ([], None),
    ([("sales.sql", "- discount", "+ discount")], None),
    ([("people.sql", "email, ", "")], ("people", "email", "still_read")),
    ([("totals.sql", "as revenue", "as income")], ("totals", "revenue", "still_read")),
    (
        [("feed.sql", "", "{{ config(schema='share') }} select email from {{ ref('people') }}")],
        ("feed", "email", "forbidden_tag"),
    ),
    ([("people.sql", "email, ", ""), ("schema.yml", "[not_null]", "[]")], None),
]
OWNERS = ("finance", "growth", "planning")


class Team:
    def __init__(self, server, dbt, hooks):
        self.server, self.dbt, self.hooks = server, dbt, hooks
        self.start = datetime.now(UTC).replace(hour=0, minute=0, second=0) - timedelta(days=15)
        self.day = self.lines_read = 0

    def logged(self):
        """What the server has logged since the last call."""
        self.server.flush_logs()
        lines = self.server.logs["jsonlog"].read_text().splitlines()
        entries, self.lines_read = [*map(json.loads, lines[self.lines_read :])], len(lines)
        return entries

    def dated(self, hour, entries=None):
        entries, moved = entries or self.logged(), []
        times = [datetime.fromisoformat(entry["timestamp"][:23]) for entry in entries]
        for entry, time in zip(entries, times, strict=True):
            at = self.start + timedelta(days=self.day, hours=hour) + (time - times[0])
            own = {"timestamp": f"{at:%Y-%m-%d %H:%M:%S.%f}"[:23] + " UTC"}
            moved.append(entry | own | {"session_id": f"{self.day:x}{entry['session_id']}"})
        write_lines(f"logs/{self.day:02}-{hour:02}.json", moved)

    def night(self, *by_app, builds=True, as_before=False):
        """`as_before` logs the last build again, to save running dbt for the same statements."""
        self.day += 1
        load = "insert into raw.orders (price, discount, status) values (10, 1, 'paid')"
        assert not self.server.run(load, *by_app, user="app")
        self.dated(1)
        if not as_before:
            assert self.dbt("build") == builds
            self.build = self.logged()
        self.dated(2, self.build)
        manifest = json.loads(Path("shop/target/manifest.json").read_text())
        built_at = self.start + timedelta(days=self.day, hours=2, minutes=30)
        manifest["metadata"]["generated_at"] = built_at.isoformat()
        write("deployed/manifest.json", json.dumps(manifest))
        for user, queries in READS.items():
            self.server.run(*queries, user=user)
        self.dated(7)

    def develop(self, hour, builds=True):
        assert self.dbt("build --target dev --target-path dev") == builds
        self.server.run("select * from ann.totals", user="ann")
        self.dated(hour)

    def alerts(self):
        """Those of one harvest, each with the owners who got it."""
        self.hooks.received.clear()
        with time_machine.travel(self.start + timedelta(days=self.day, hours=20)):
            harvest()
        return [(text, [o for o in OWNERS if text in self.hooks.alerts(o)]) for text in self.hooks.alerts()]

    def expect(self, owner, *cause):
        [(text, owners)] = self.alerts()
        assert owners == [owner], text
        assert all(words in " ".join(text.splitlines()[:2]) for words in cause), text


def edit(name, old, new):
    path = Path("shop/models", name)
    text = path.read_text() if old else ""
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture
def team(webhook):  # noqa: F811
    shutil.copytree(Path(__file__).with_name("fortnight"), "shop")
    settings = {
        "sources": {
            "dw": {"type": "postgres", "paths": ["logs/*.json"]},
            "models": {"type": "dbt", "paths": ["deployed"]},
        },
        "loaders": ["app"],
        "owners": {"raw.targets": "planning"},
        "tags": {"pii": ["raw.people.email"]},
        "check": {"forbidden": {"pii": ["share.*"]}},
        "alerts": [webhook.url(), *({"url": webhook.url(owner), "owners": [owner]} for owner in OWNERS)],
    }
    write("harvester.yaml", yaml.safe_dump(settings))
    with running_postgres() as server, running_dbt("shop", SHOP_PORT=str(server.port)) as dbt:
        assert not server.run(*SET_UP)
        yield Team(server, dbt, webhook)


def review_pull_requests(team):
    models = Path(__file__).with_name("fortnight") / "models"
    for edits, broken in PULL_REQUESTS:
        for change in edits:
            edit(*change)
        assert team.dbt("compile --target ci --target-path ci")
        answer = cli("check", "shop/ci", "--lake", "lake", "--format", "json", expect=None).json
        found = [(b["table_name"].split(".")[-1], b["column_name"], b["reason"]) for b in answer["breaks"]]
        assert found == ([broken] if broken else []), edits
        if not edits:
            assert {key: value for key, value in answer.items() if value} == {"passed": True}
        elif edits[0][0] == "sales.sql":
            [review] = answer["reviews"]
            assert (review["owners"], review["readers"]) == (["finance"], ["bi"])
        shutil.rmtree("shop/models")
        shutil.copytree(models, "shop/models")


@pytest.mark.timeout(900)
def test_a_fortnight(team):
    for day in range(1, 8):
        team.night(as_before=day > 2)
        if day == 3:
            team.develop(hour=15)
        if day == 6:
            edit("totals.sql", "sum(net)", "sum(nett)")
            team.develop(hour=11, builds=False)
            edit("totals.sql", "sum(nett)", "sum(net)")
        if day in (6, 7):
            assert team.alerts() == []
    review_pull_requests(team)

    team.night("alter table raw.people rename column phone to mobile", builds=False)
    team.expect("growth", "raw.people.phone", "renamed")
    team.night(as_before=True)
    assert team.alerts() == []
    edit("people.sql", "phone", "mobile as phone")
    team.night()
    assert team.alerts() == []

    team.night("insert into raw.orders (price, discount, status) values (0, 0, 'paid')", builds=False)
    team.expect("finance", "marts.sales", "division by zero")
    team.night("delete from raw.orders where price = 0", "alter table raw.targets drop column goal")
    team.expect("planning", "raw.targets.goal")
    team.night("revoke pg_read_all_data from kiosk", as_before=True)
    team.expect("growth", "kiosk", "permission denied")

    edit("sales.sql", "'paid'", "'refunded'")
    team.night()
    team.expect("finance", "marts.sales", "another constant")
    first, *_ = cli("why", "totals.revenue", "--lake", "lake", "--format", "json").json["suspects"]
    assert (first["table_name"], first["reason"]) == ("postgres.marts.sales", "filter_changed")
    assert team.day == 14
