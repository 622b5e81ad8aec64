import json
import random

import pytest

from tests.integrations.workspace import (
    EDGE,
    dataset,
    edges,
    event,
    field,
    harvest,
    harvest_log,
    rows,
    write,
    write_lines,
    written,
)

ORDERS, REFUNDS, TOTALS = (dataset(f"dw.raw.{name}") for name in ("orders", "refunds", "totals"))
SUM = ("DIRECT", "AGGREGATION")
FROM_ORDERS = written(TOTALS, total=[field(ORDERS, "amount", SUM)])
FROM_REFUNDS = written(TOTALS, total=[field(REFUNDS, "amount", SUM)])
ORDERS_EDGE = "dw.raw.orders.amount -> dw.raw.totals.total"


def send(*events, lake="lake"):
    return harvest(write_lines("events.jsonl", events), lake=lake)


def test_events_join_the_warehouses_tables_whichever_comes_first():
    send(event(inputs=[ORDERS], outputs=[FROM_ORDERS]))
    assert rows("SELECT DISTINCT source_system FROM column_edges") == [("snowflake://acme-dw",)]
    harvest_log("CREATE TABLE raw.orders (amount INT)", system="prod")
    assert rows(f"SELECT {EDGE}, evidence FROM column_edges") == [
        (
            "prod",
            "DW.RAW.ORDERS",
            "AMOUNT",
            "prod",
            "DW.RAW.TOTALS",
            "TOTAL",
            "direct",
            "aggregation",
            None,
            "declared",
        )
    ]


@pytest.mark.parametrize("ending", ["FAIL", "RUNNING"])
def test_a_run_that_does_not_complete_adds_nothing(ending):
    send(event("START", [ORDERS], [FROM_ORDERS]), event(ending, [ORDERS], [FROM_ORDERS]))
    assert edges() == []


def test_a_runs_events_add_up_across_harvests():
    send(event("START", [ORDERS, REFUNDS], [FROM_ORDERS]))
    send(event("COMPLETE", [], [TOTALS]))
    assert edges() == [ORDERS_EDGE, "dw.raw.refunds.* -> dw.raw.totals.*"]


def test_a_jobs_next_run_ends_what_it_does_not_repeat_but_a_silent_one_ends_nothing():
    send(event(outputs=[FROM_ORDERS]), event(outputs=[FROM_ORDERS], run=2), event(outputs=[TOTALS], run=3))
    assert edges() == [ORDERS_EDGE]
    send(event(outputs=[FROM_REFUNDS], run=4))
    history = "SELECT source_table, hour(valid_from), hour(valid_to) FROM edge_history ORDER BY 2"
    assert rows(history) == [("dw.raw.orders", 1, 4), ("dw.raw.refunds", 4, None)]


def test_only_an_overwrite_ends_another_jobs_edges():
    send(event(outputs=[FROM_ORDERS]), event(outputs=[FROM_REFUNDS], run=2, job="other"))
    assert len(edges()) == 2
    change = {"lifecycleStateChange": {"lifecycleStateChange": "OVERWRITE"}}
    send(event(outputs=[FROM_ORDERS | {"facets": FROM_ORDERS["facets"] | change}], run=3))
    assert edges() == [ORDERS_EDGE]


def test_order_pieces_and_repeats_do_not_matter():
    chance = random.Random(7)
    emptied = dataset("dw.raw.totals", lifecycleStateChange={"lifecycleStateChange": "TRUNCATE"})
    events = []
    for run in range(1, 20):
        output, job = chance.choice([FROM_ORDERS, FROM_REFUNDS, TOTALS, emptied]), chance.choice("ab")
        events.append(event("START", outputs=[output], run=run, job=job))
        events.append(event(chance.choice(["COMPLETE"] * 4 + ["ABORT"]), run=run, job=job))
    send(*events, lake="whole")
    chance.shuffle(events)
    for start in range(0, len(events), 14):
        send(*events[start : start + 20])
    history = "FROM edge_history ORDER BY ALL"
    assert len(rows(history)) > 2
    assert rows(history) == rows(history, "whole")


def test_topics_and_buckets_are_nodes():
    topic, files = dataset("clicks", "kafka://broker:9092"), dataset("/raw/clicks", "s3a://key:secret@lake")
    send(event("RUNNING", [topic], [files], jobType={"processingType": "STREAMING"}))
    assert rows("FROM table_edges") == [
        ("kafka://broker:9092", "clicks", "s3://lake", "s3://lake/raw/clicks")
    ]


@pytest.mark.parametrize(
    ("namespace", "system"),
    [
        ("jdbc:mysql://db:3306/shop?password=hunter2", "mysql://db:3306/shop"),
        ("jdbc:oracle:thin:me/hunter2@db:1521/shop", "jdbc:oracle:thin:@db:1521/shop"),
        ("kafka://key:hun/ter2@broker:9092", "kafka://broker:9092"),
    ],
)
def test_a_namespace_loses_its_credentials(namespace, system):
    send(event(inputs=[dataset("orders", namespace)], outputs=[TOTALS]))
    assert rows("SELECT source_system FROM table_edges") == [(system,)]


def test_sparks_paths_become_tables_and_its_repeated_filters_affect_the_table():
    def stored(name):
        link = {"namespace": "hive://metastore:9083", "name": f"sales.{name}", "type": "TABLE"}
        return dataset(f"warehouse/{name}", "s3://lake", symlinks={"identifiers": [link]})

    source = stored("orders")
    paid = field(source, "state", ("INDIRECT", "FILTER", "state = 'secret'"))
    output = written(stored("paid"), id=[field(source, "id"), paid], big=[paid])
    send(event(inputs=[source], outputs=[output]))
    assert edges() == ["sales.orders.id -> sales.paid.id", "sales.orders.state -> sales.paid.*"]
    assert "secret" not in str(rows("SELECT expression FROM column_edges"))


def test_the_lineage_facet_says_which_input_feeds_which_output():
    def named(node, **more):
        return {"type": "DATASET", "namespace": node["namespace"], "name": node["name"], **more}

    copy = dataset("dw.raw.copy")
    entries = [
        named(TOTALS, inputs=[named(ORDERS)], fields={"total": {"inputs": [named(ORDERS, field="amount")]}}),
        named(copy, inputs=[named(REFUNDS), {"type": "JOB"}]),
    ]
    inputs = [ORDERS, REFUNDS, dataset("dw.raw.only_checked")]
    send(event("COMPLETE", inputs, [TOTALS, copy], lineage={"entries": entries}))
    assert edges() == [ORDERS_EDGE, "dw.raw.refunds.* -> dw.raw.copy.*"]


def test_an_event_says_nothing_twice_that_the_log_shows():
    harvest_log("CREATE TABLE raw.totals AS SELECT sum(amount) AS total FROM raw.orders")
    send(event(inputs=[ORDERS], outputs=[TOTALS]), event(outputs=[FROM_ORDERS], run=2, job="other"))
    assert rows("SELECT evidence FROM edge_history") == [("parsed",)]


def test_two_servers_are_not_taken_for_one_until_the_configuration_says_which():
    harvest_log("CREATE TABLE public.t (id INT)", dialect="postgres", system="app", database="shop")
    live, copy = dataset("shop.public.t", "postgres://live:5432"), dataset("shop.public.t", "postgres://copy")
    assert "is named under postgres://copy and postgres://live" in send(event(inputs=[live], outputs=[copy]))
    write("harvester.yaml", "openlineage: {namespaces: {app: 'postgresql://live'}}")
    send(event(inputs=[live], outputs=[copy]))
    assert rows("SELECT source_system, target_system FROM table_edges") == [("app", "postgres://copy")]


@pytest.mark.parametrize(
    "wrap", [lambda one: one, lambda one: [one], lambda one: {"events": [one], "totalCount": 1}]
)
def test_indented_json_is_read(wrap):
    harvest(write("events.json", json.dumps(wrap(event(outputs=[FROM_ORDERS])), indent=2)))
    assert edges() == [ORDERS_EDGE]


def test_a_job_event_and_a_dataset_event_need_no_run():
    shared = {key: value for key, value in event().items() if key in ("eventTime", "producer", "schemaURL")}
    job = {"job": {"namespace": "n", "name": "j"}, "inputs": [REFUNDS], "outputs": [ORDERS]}
    send(shared | job, shared | {"dataset": FROM_ORDERS})
    assert edges() == [ORDERS_EDGE, "dw.raw.refunds.* -> dw.raw.orders.*"]


def test_a_broken_event_is_a_gap_and_the_rest_is_read():
    said = send(
        event(outputs=[FROM_ORDERS]), event(outputs=[{"name": 3}], run=2), event(run=3) | {"inputs": "x"}
    )
    assert "2 of its events cannot be read, from line 2 on" in said
    assert edges() == [ORDERS_EDGE]
    assert rows("SELECT reason FROM gaps") == [("unreadable_row",)]


def test_equal_runs_in_a_row_are_one_lifetime_unless_another_job_comes_between():
    send(*(event(outputs=[FROM_ORDERS], run=run) for run in (1, 2, 6, 7)))
    history = "SELECT hour(valid_from), hour(valid_to), hour(last_seen) FROM edge_history ORDER BY 1"
    assert rows(history) == [(1, None, 7)]
    emptied = dataset("DW.RAW.TOTALS", lifecycleStateChange={"lifecycleStateChange": "TRUNCATE"})
    send(event(outputs=[emptied], run=3, job="other"))
    assert rows(history) == [(1, 3, 2), (6, None, 7)]


def test_a_configured_folder_is_read_as_it_grows():
    write("harvester.yaml", "sources: {airflow: {type: openlineage, paths: [events]}}")
    write("events/1.json", json.dumps(event("START", outputs=[FROM_ORDERS])))
    harvest()
    write("events/2.json", json.dumps(event("COMPLETE")))
    harvest("--until", "2026-03-02T01:00:10")
    assert edges() == []
    harvest()
    assert edges() == [ORDERS_EDGE]
