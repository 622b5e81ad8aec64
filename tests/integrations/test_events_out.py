import json
import threading
from contextlib import suppress
from enum import EnumType
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints
from urllib.parse import urlparse

import attrs
import pytest
from openlineage.client import event_v2, facet_v2
from openlineage.client.generated import lineage

from tests.integrations.workspace import EDGE, edges, harvest, harvest_log, rows, write, write_lines
from tests.support.cli import cli

ORDERS = "CREATE TABLE raw.orders (id INT, amount INT, state TEXT)"
LOG = (
    ORDERS,
    "COPY INTO raw.orders FROM @raw.landing",
    """CREATE TABLE marts."Paid.v2" AS SELECT id AS "Id", id, amount * 1.1 AS gross, count(*) AS n,
       CASE WHEN state = 'a' THEN amount END AS part
       FROM raw.orders WHERE state = 'paid' GROUP BY 1, 2, 3, 5""",
    "CREATE TABLE marts.copy AS SELECT * FROM other.unknown",
    "COPY INTO 's3://acme/out/' FROM (SELECT id FROM raw.orders)",
)
FACETS = {
    "schema": facet_v2.schema_dataset.SchemaDatasetFacet,
    "dataSource": facet_v2.datasource_dataset.DatasourceDatasetFacet,
    "columnLineage": facet_v2.column_lineage_dataset.ColumnLineageDatasetFacet,
    "lineage": lineage.LineageDatasetFacet,
}


def built(kind, value):
    """A value as one of the client's types, checked at every depth.

    No package ships OpenLineage's schemas, but these types are generated from them.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for choice in arguments:
            with suppress(AssertionError, TypeError, ValueError):
                return built(choice, value)
        raise TypeError(f"{value} is no {kind}")
    if origin is Literal:
        assert value in arguments
    elif isinstance(kind, EnumType):
        return kind(value)
    elif attrs.has(kind):
        hints, fields = get_type_hints(kind), attrs.fields_dict(kind)
        # Facets are checked by their names. `node` is ours, and the schemas allow a facet more keys.
        given = {key: item for key, item in dict(value).items() if key not in ("facets", "node")}
        checked = {key: built(hints[key], item) for key, item in given.items()}
        return kind(**{key: item for key, item in checked.items() if fields[key].init and key[0] != "_"})
    else:
        assert isinstance(value, origin or kind)
    if origin is dict:
        return {key: built(arguments[1], item) for key, item in value.items()}
    return [built(arguments[0], item) for item in value] if origin is list else value


def export():
    return [json.loads(line) for line in cli("export", "openlineage", "--lake", "lake").stdout.splitlines()]


def test_exported_and_harvested_again_the_edges_are_the_same():
    harvest_log(*LOG, system="prod")
    harvest_log("COPY ids FROM 's3://acme/out/'", dialect="redshift", database="dev")
    harvest(
        write(
            "lineage.yaml", "nodes: [board]\nedges: [orders.id -> board, 'kafka://k:9092/orders -> orders']"
        )
    )
    harvest(write_lines("events.jsonl", export()), lake="again")
    every_edge = f"SELECT {EDGE} FROM column_edges ORDER BY ALL"
    assert rows(every_edge, "again") == rows(every_edge)
    assert edges("source_column IS NULL AND target_column IS NOT NULL") and edges("writer = 'same_as'")


def test_events_have_the_specs_names_and_fit_the_clients_classes():
    write("harvester.yaml", "openlineage: {namespaces: {prod: 'snowflake://acme-dw'}}")
    harvest_log(*LOG, system="prod")
    events = export()
    assert [found["eventType"] for found in events] == ["START", "COMPLETE"] * 4
    for found in events:
        assert built(event_v2.RunEvent, found).schemaURL == found["schemaURL"]
        for node in found["inputs"] + found["outputs"]:
            for name, facet in node["facets"].items():
                assert built(FACETS[name], facet)._schemaURL == facet["_schemaURL"]
                assert urlparse(facet["_producer"]).scheme
    with pytest.raises(TypeError):  # an input needs its field
        built(FACETS["columnLineage"], {"fields": {"a": {"inputFields": [{"namespace": "n", "name": "t"}]}}})
    outputs = {
        (node["namespace"], node["name"]): node["facets"] for found in events for node in found["outputs"]
    }
    assert ("s3://acme", "out/") in outputs
    paid = outputs["snowflake://acme-dw", 'DW.MARTS."Paid.v2"']["columnLineage"]
    [gross] = paid["fields"]["GROSS"]["inputFields"]
    assert facet_v2.column_lineage_dataset.InputField(**gross).name == "DW.RAW.ORDERS"
    assert [(how["type"], how["subtype"]) for how in gross["transformations"]] == [
        ("DIRECT", "TRANSFORMATION")
    ]
    assert "FILTER" in {how["subtype"] for source in paid["dataset"] for how in source["transformations"]}


def test_a_connection_gives_the_namespace_without_its_password():
    harvest_log("CREATE TABLE b AS SELECT id FROM a", dialect="postgres", system="app", database="shop")
    write("harvester.yaml", "sources: {app: {type: postgres, dsn: 'postgresql://me:secret@db.invalid/shop'}}")
    assert export()[1]["outputs"][0]["namespace"] == "postgres://db.invalid:5432"


class Catalog(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.answer(event)
        if status == 201 and event["outputs"]:
            self.server.taken.append(event)
        self.server.request_line = (self.path, self.headers["Authorization"])
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def catalog():
    with HTTPServer(("127.0.0.1", 0), Catalog) as server:
        server.taken, server.answer = [], lambda event: 201
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        write(
            "harvester.yaml",
            f"openlineage: {{url: 'http://127.0.0.1:{server.server_port}/secret', api_key: key}}",
        )
        yield server
        server.shutdown()
        thread.join()


def tables(events):
    return [found["outputs"][0]["name"] for found in events]


def copy(name, column="id"):
    return f"CREATE OR REPLACE TABLE raw.{name} AS SELECT {column} FROM raw.orders"


def test_each_harvest_sends_what_changed(catalog):
    harvest_log(ORDERS, copy("a"), copy("b"), copy("c"))
    assert catalog.request_line == ("/secret/api/v1/lineage", "Bearer key")
    harvest_log(copy("a"), copy("b", "amount"), "DROP TABLE raw.c", day=5)
    harvest_log(copy("a"), day=6)
    assert tables(catalog.taken) == ["DW.RAW.A", "DW.RAW.B", "DW.RAW.C", "DW.RAW.B", "DW.RAW.C"]
    write("harvester.yaml", "")
    harvest(write_lines("taken.jsonl", catalog.taken), lake="mirror")
    assert edges(lake="mirror") == edges()


def test_a_failed_delivery_is_tried_again_and_never_fails_the_harvest(catalog):
    catalog.answer = lambda event: 503
    said = harvest_log(ORDERS, copy("a"), copy("b"))
    assert "events of 2 tables were not sent: the endpoint answered HTTP 503" in said
    assert "secret" not in said
    catalog.answer = lambda event: 400 if event["job"]["name"].endswith(".A") else 201
    assert "events of 1 table were not sent" in harvest_log(ORDERS, copy("a"), copy("b"))
    catalog.answer = lambda event: 201
    harvest_log(ORDERS, copy("a"), copy("b"))
    assert tables(catalog.taken) == ["DW.RAW.B", "DW.RAW.A"]


def test_an_endpoint_that_does_not_answer_is_a_notice(catalog):
    write("harvester.yaml", f"openlineage: {{url: 'http://127.0.0.1:{catalog.server_port}', timeout: 0.05}}")
    catalog.shutdown()
    assert "could not be reached" in harvest_log(ORDERS, copy("a"))
