import csv
import io
import random

import networkx as nx
import pytest

from harvester.lake.reader import open_reader
from harvester.questions.edges import Levels, lifetimes_into, lifetimes_out_of
from harvester.questions.records import Place
from harvester.questions.walk import walk_downstream, walk_upstream
from tests.support.answers import ask, names, short
from tests.support.cli import cli
from tests.support.stored import commit_rows


def store_edges(lake, edges):
    """Each is (source place, target place, other fields)."""
    rows = [
        dict(zip(("source_system", "source_table", "source_column"), source[:3], strict=True))
        | dict(zip(("target_system", "target_table", "target_column"), target[:3], strict=True))
        | {"kind": "direct", "transform": "identity", "evidence": "parsed", "valid_from": "2026-01-01"}
        | fields
        for source, target, fields in edges
    ]
    ends = ("source_system", "source_table", "target_system", "target_table")
    links = {tuple(row[key] for key in ends) for row in rows}
    commit_rows(lake, edges=rows, links=[dict(zip(ends, link, strict=True)) for link in links])
    return open_reader(lake)


@pytest.mark.parametrize("seed", [0, 2])
def test_walks_agree_with_networkx_on_random_graphs_with_cycles(tmp_path, seed):
    rng = random.Random(seed)
    # Two systems share their tables' names, and some edges have ended.
    places = [
        Place(system, f"t{table}", f"c{column}")
        for system in "ab"
        for table in range(8)
        for column in range(3)
    ]
    pairs = sorted({(rng.choice(places), rng.choice(places)) for _ in range(60 + 20 * seed)})
    kinds = [{}] * 6 + [{"kind": "indirect", "transform": "filter"}, {"valid_to": "2026-02-01"}]
    edges = [(*pair, rng.choice(kinds)) for pair in pairs]
    direct = nx.DiGraph([edge[:2] for edge in edges if not edge[2]])
    every = nx.DiGraph([edge[:2] for edge in edges if "valid_to" not in edge[2]])
    assert not nx.is_directed_acyclic_graph(direct)
    with store_edges(tmp_path, edges) as reader:
        for start in rng.sample(sorted(direct), 3):
            for walk, reverse in ((walk_downstream, False), (walk_upstream, True)):
                flows, depends = (
                    nx.single_source_shortest_path_length(graph.reverse() if reverse else graph, start)
                    for graph in (direct, every)
                )
                del flows[start], depends[start]
                assert {hop.place: hop.depth for hop in walk(reader, [start], indirect=False).hops} == flows
                whole = walk(reader, [start], indirect=True)
                assert {hop.place: hop.depth for hop in whole.hops} == depends | flows
                assert {hop.place for hop in whole.hops if not hop.indirect} == set(flows)
                for hop in whole.hops:
                    path = [
                        (edge.target, edge.source) if reverse else (edge.source, edge.target)
                        for edge in whole.path(hop)
                    ]
                    assert [start, *(far for _, far in path)] == [*(near for near, _ in path), hop.place]


@pytest.mark.parametrize("read", [lifetimes_into, lifetimes_out_of])
def test_reading_ahead_gives_each_level_its_own_edges_in_few_queries(tmp_path, read):
    rng, downstream = random.Random(1), read is lifetimes_out_of

    def place(table):
        return Place("dw", f"t{table}", rng.choice(["a", "b", "c", None]))

    edges = [(place(n), place(n + step), {}) for n in range(50) for step in (1, 1, 1, 1, -2)]
    with store_edges(tmp_path, edges) as reader:
        asked = []
        levels = Levels(reader, lambda places: asked.append(places) or read(reader, places), downstream)
        for table in range(50) if downstream else range(50, 0, -1):
            level = {place(table), place(table + 1)}
            found = levels.at(level)
            if table % 4 == 0:
                assert found == read(reader, level) != []
    assert len(asked) < 12


def test_a_path_through_a_file_crosses_systems_and_is_only_possible(tmp_path):
    email, file = Place("app", "users", "email"), Place("s3://b", "s3://b/users", None)
    loaded, counted = Place("dw", "raw", "mail"), Place("dw", "sizes", "n")
    edges = [
        (email, file, {}),
        (file, loaded, {}),
        (("dw", "raw", None), counted, {"transform": "aggregation"}),
    ]
    with store_edges(tmp_path, edges) as reader:
        down = walk_downstream(reader, [email]).hops
        assert [(hop.place, hop.any_column) for hop in down] == [(file, False), (loaded, True)]
        assert [hop.place for hop in walk_upstream(reader, [loaded]).hops] == [file, email]
        # count(*) depends on tables, and on none of their columns.
        up = walk_upstream(reader, [counted]).hops
        assert [hop.place for hop in up] == [Place("dw", "raw"), file, Place("app", "users")]
    shown = cli("impact", "users.email", "--lake", tmp_path).stdout
    assert "└── s3://b/users\n" in shown and "dw:raw.mail  [possibly]" in shown


def test_upstream_reaches_the_origins(shop):
    answer = ask(shop, "upstream", "revenue.total")
    assert [(short(row), row["depth"]) for row in answer["columns"][:2]] == [
        ("staging.orders.amount", 1),
        ("raw.orders.amount", 2),
    ]
    assert [(row["table_name"][:15], row["state"]) for row in answer["origins"]] == [
        ("@DB.RAW.LANDING", "origin")
    ]
    assert answer["gaps"] == []


def test_having_no_writer_is_not_being_an_origin_until_the_configuration_says_so(shop):
    for options, state in (((), "unknown"), (("--config", shop.config), "origin")):
        [origin] = ask(shop, "upstream", "contacts.address", *options)["origins"]
        assert (short(origin), origin["state"]) == ("raw.customers.email", state)


def test_upstream_follows_filters_and_joins_when_asked(shop):
    columns = ask(shop, "upstream", "revenue.total", "--indirect")["columns"]
    assert {"raw.orders.status", "raw.customers.id"} <= names(row for row in columns if row["indirect"])


def test_a_score_that_is_picked_among_constants_comes_from_its_conditions(warehouse):
    score, capped = "case when pulse > 100 then 2 else 0 end", "case when ill then dose end"
    warehouse.run(f"create table t as select {score} as score, {capped} as capped from s where alive")
    warehouse.harvest()
    found = {(short(row), row["indirect"]) for row in ask(warehouse, "upstream", "t")["columns"]}
    assert found == {("public.s.pulse", True), ("public.s.dose", False)}


def test_the_tree_shows_each_hop(shop):
    text = shop.cli("upstream", "revenue.total").stdout
    for expected in (
        "└── DB.STAGING.ORDERS.AMOUNT",
        "SUM(",
        "parsed",
        "last run 2026-03-02 08:02",
        "query q2",
    ):
        assert expected in text


def test_csv_is_a_provenance_record(shop):
    rows = list(csv.DictReader(io.StringIO(shop.cli("upstream", "revenue.total", "--format", "csv").stdout)))
    [row] = [row for row in rows if row["target_table"] == "DB.STAGING.ORDERS"]
    assert (row["query_id"], row["user_name"], row["rows_written"]) == ("q2", "etl", "900")
    assert row["started_at"].startswith("2026-03-02T08:02") and len(row["sql_hash"]) == 64
    assert "raw.orders" in row["text"] and "paid" not in row["text"]


def test_impact_marks_a_filter_apart_and_can_leave_it_out(shop):
    answer = ask(shop, "impact", "raw.orders.status")
    assert {"staging.orders", "marts.revenue.total", "marts.revenue.orders"} <= names(answer["columns"])
    assert all(row["indirect"] for row in answer["columns"])
    assert ask(shop, "impact", "raw.orders.status", "--no-indirect")["columns"] == []


def test_impact_names_owners_and_readers(shop):
    answer = ask(shop, "impact", "raw.orders.amount", "--config", shop.config)
    assert names(answer["columns"]) == {"staging.orders.amount", "marts.revenue.total"}
    assert [table["owner"] for table in answer["tables"]] == [None, "finance"]
    assert [(row["user_name"], short(row), row["queries"]) for row in answer["readers"]] == [
        ("ana", "marts.revenue.total", 2)
    ]


def test_impact_of_a_table(shop):
    tables = {table["table_name"] for table in ask(shop, "impact", "raw.customers")["tables"]}
    assert tables == {"DB.STAGING.CUSTOMERS", "DB.MARTS.REVENUE", "DB.MARTS.CONTACTS"}


def test_a_limit_on_depth_says_when_it_hides_something(shop):
    near, far = (ask(shop, "impact", "raw.orders.amount", "--depth", depth) for depth in (1, 2))
    assert (names(near["columns"]), near["cut_short"], far["cut_short"]) == (
        {"staging.orders.amount"},
        True,
        False,
    )


def test_only_gaps_that_could_matter_are_named(shop):
    assert [gap["table_name"] for gap in ask(shop, "upstream", "marts.mystery")["gaps"]] == [
        "DB.MARTS.MYSTERY"
    ]
    assert ask(shop, "impact", "raw.orders.memo")["gaps"] == []


def test_nothing_downstream_is_never_said_after_a_parse_failure(warehouse):
    warehouse.run("create table a (x int, y int)", "insert into b select x from a )( what")
    warehouse.harvest()
    answer = ask(warehouse, "impact", "a.y")
    assert answer["columns"] == []
    assert ("DB.PUBLIC.B", "not_understood") in [(gap["table_name"], gap["reason"]) for gap in answer["gaps"]]
    assert "the gaps below may hide something" in warehouse.cli("impact", "a.y").stdout


def test_walks_answer_for_a_time_or_a_snapshot(warehouse):
    warehouse.run("create table t as select x from a", at="2026-03-01")
    warehouse.harvest()
    warehouse.run("create or replace table t as select x from b", at="2026-03-05")
    warehouse.harvest()
    for options, source in (((), "b"), (("--as-of", "2026-03-03"), "a"), (("--snapshot", 1), "a")):
        assert names(ask(warehouse, "upstream", "t.x", *options)["columns"]) == {f"public.{source}.x"}


def test_a_large_walk_is_summed_up_by_table_and_names_stay_text(warehouse):
    columns = ", ".join(f"x as c{number}" for number in range(50))
    warehouse.run(f'create table "b\x1b[2J" as select {columns} from a')
    warehouse.harvest()
    text = warehouse.cli("impact", "a.x").stdout
    assert "and 46 more" in text and "\x1b" not in text and len(text.splitlines()) < 12


def test_where_paths_meet_a_column_is_unfolded_once(warehouse):
    warehouse.run(
        "create table met as select amount from orders",
        "create table one as select amount from met",
        "create table two as select amount from met",
        "create table both_ as select one.amount + two.amount as amount from one, two",
    )
    warehouse.harvest()
    lines = cli("upstream", "both_.amount", "--lake", warehouse.lake).stdout.lower().splitlines()
    assert ["elsewhere" in line for line in lines if "met.amount" in line] == [False, True]
    assert sum("elsewhere" in line for line in lines) == 1
