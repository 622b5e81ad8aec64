import socket
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harvester.errors import HarvesterError, SourceError
from harvester.records import Catalog, Notice, Pull
from harvester_connectors.snowflake import SnowflakeConnector
from harvester_connectors.snowflake.catalog import SHOW_LIMIT
from tests.support.warehouses import access, at, pull, query, statements, written

INSERT = "insert into t (a) select a from u"


def pulled(snowflake, **connection):
    return pull(SnowflakeConnector(snowflake.settings(**connection)))


def notices(batches):
    return [batch for batch in batches if isinstance(batch, Notice)]


def listing(*tables):
    """Rows of TABLES and COLUMNS, from each table's name, its columns, and what else TABLES says."""
    base = {"table_catalog": "DB", "table_schema": "S", "table_type": "BASE TABLE", "is_dynamic": "NO"}
    return {
        "tables": [
            base | {"table_id": n, "table_name": name} | more for n, (name, _, more) in enumerate(tables)
        ],
        "columns": [
            {"table_id": n, "column_name": column, "ordinal_position": place, "data_type": "TEXT"}
            for n, (_, columns, _) in enumerate(tables)
            for place, column in reversed(list(enumerate(columns, 1)))
        ],
    }


@pytest.fixture
def project(project, snowflake):
    return project.configure(prod={"type": "snowflake"} | snowflake.settings())


def test_a_long_statement_a_repeated_row_and_an_outside_engine(snowflake):
    modified = {"objects_modified": [written("T", A="U.A")]}
    long = query("long", INSERT, 1, end_time=at(50))
    snowflake.load(
        query_history=[
            query("first", "select 1"),
            long,
            long,
            query("ours", "select 1", query_tag="lineage-harvester"),
        ],
        access_history=[access("long", 1, **modified), access("engine", 2, **modified), access("ours")],
    )
    found = statements(pulled(snowflake))
    assert {key: ("text" in row, "record" in row) for key, row in found.items()} == {
        "first": (True, False),
        "engine": (False, True),
        "long": (True, True),
    }


def test_a_denied_access_history_is_not_taken_for_standard_edition(snowflake):
    snowflake.load(query_history=[query("1", INSERT)])
    snowflake.fail({"on": "access_history", "errno": 2003})
    batches = pulled(snowflake)
    [notice] = notices(batches)
    assert notice.failed
    assert "GOVERNANCE_VIEWER TO ROLE LINEAGE" in notice.remedy
    assert list(statements(batches)) == ["1"]


def test_an_empty_access_history_is_remembered_for_the_day_and_never_read_without_a_bound(snowflake):
    snowflake.load(query_history=[query("1", INSERT, query_type="INSERT")])
    connector, now = SnowflakeConnector(snowflake.settings()), datetime.now(UTC)
    cursor, probes = {}, []
    for days in (0, 0, 1):
        cursor = pull(connector, cursor=cursor, now=now + timedelta(days=days))[-1].value
        probes.append([sql for sql in snowflake.control()["sent"] if ".access_history" in sql])
    assert [["query_start_time >=" in sql for sql in sent] for sent in probes] == [[True], [], [True]]


@pytest.mark.parametrize(("times", "has_record"), [(1, True), (9, False)])
def test_a_time_out_of_access_history_does_not_stop_the_pull(snowflake, times, has_record):
    modified = {"objects_modified": [written("T", A="U.A")]}
    snowflake.load(
        query_history=[query("1", INSERT, query_type="INSERT")], access_history=[access("1", **modified)]
    )
    snowflake.fail({"on": "access_history", "errno": 630, "times": times})
    batches = pulled(snowflake)
    assert ("record" in statements(batches)["1"], not notices(batches)) == (has_record, has_record)


def test_the_views_may_be_copies_in_another_schema_and_without_access_history(snowflake):
    snowflake.load(query_history=[query("1", INSERT)])
    snowflake.fail({"on": r"\.pipes", "errno": 2003})
    more = {"account_usage": '"SNOWFLAKE".Account_Usage', "access_history": False}
    connector = SnowflakeConnector(snowflake.settings() | more)
    batches = pull(connector)
    sent = " ".join([*snowflake.control()["sent"], *connector.plan(Pull(datetime.now(UTC)))])
    assert list(statements(batches)) == ["1"]
    assert "snowflake.account_usage" not in sent
    assert ".access_history" not in sent
    assert 'GRANT SELECT ON "SNOWFLAKE".Account_Usage.PIPES' in notices(batches)[0].remedy


def test_a_row_with_null_names_costs_only_itself(snowflake):
    rows = listing(
        ("U", ["A", None], {}), (None, "A", {}), ("V", "A", {"table_catalog": None, "is_dynamic": "YES"})
    )
    nameless = {
        view: [{}]
        for view in ("views", "pipes", "tag_references", "object_dependencies", "functions", "tasks")
    }
    snowflake.load(**rows, **nameless, stages=[{"stage_url": "s3://b/"}])
    batches = pulled(snowflake)
    assert batches[0].rows.select(["table", "column"]).to_pylist() == [{"table": "U", "column": "A"}]
    assert not notices(batches)


def test_a_window_that_times_out_is_halved(snowflake):
    snowflake.load(query_history=[query("1", INSERT), query("2", INSERT, 20)])
    snowflake.fail({"on": "query_text", "errno": 630, "times": 1})
    assert list(statements(pulled(snowflake))) == ["1", "2"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"on": "query_text", "errno": 630}, "query_timeout"),
        ({"on": ".", "errno": 606}, "GRANT USAGE ON WAREHOUSE WH TO ROLE LINEAGE"),
        ({"on": ".", "http": 503}, "failed"),
    ],
)
def test_a_lasting_fault_ends_the_pull(snowflake, fault, words):
    snowflake.load(query_history=[query("1", INSERT)])
    snowflake.fail(fault)
    with pytest.raises(SourceError, match=words):
        pulled(snowflake, warehouse="WH")


def test_a_server_that_is_down(snowflake):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SourceError, match="Cannot log in") as raised:
            pulled(snowflake, port=closed.getsockname()[1])
    assert "pa55word" not in str(raised.value)


def test_we_only_read_turn_telemetry_off_and_get_the_role_and_the_tag(snowflake):
    logged = query("1", INSERT, role_name="BI", query_tag="app=x")
    snowflake.load(query_history=[logged], access_history=[access("1")])
    batches = pulled(snowflake, session_parameters={"query_tag": "mine", "STATEMENT_TIMEOUT_IN_SECONDS": 60})
    row = statements(batches)["1"]
    assert (row["role_name"], row["tag"]) == ("BI", "app=x")
    sent = snowflake.control()
    assert {sql.split()[0] for sql in sent["sent"]} == {"SELECT", "WITH"}
    ours = {"QUERY_TAG": "lineage-harvester", "TIMEZONE": "UTC", "CLIENT_TELEMETRY_ENABLED": "false"}
    assert (
        sent["logins"][0]["SESSION_PARAMETERS"].items()
        >= (ours | {"STATEMENT_TIMEOUT_IN_SECONDS": "60"}).items()
    )


def test_key_pair_token_and_named_connection(snowflake, tmp_path):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"phrase"),
    )
    (tmp_path / "key.p8").write_bytes(key)
    named = tmp_path / "connections.toml"
    named.write_text(
        f'[nightly]\naccount = "test"\nuser = "NAMED"\npassword = "x"\n'
        f'host = "127.0.0.1"\nport = {snowflake.port}\nprotocol = "http"\n'
    )
    named.chmod(0o600)
    for settings in (
        snowflake.settings(
            password=None, private_key_file=str(tmp_path / "key.p8"), private_key_password="phrase"
        ),
        snowflake.settings(password=None, authenticator="PROGRAMMATIC_ACCESS_TOKEN", token="t0ken"),
        {"connection": {"connection_name": "nightly", "connections_file_path": str(named)}},
    ):
        assert next(SnowflakeConnector(settings).diagnose()).ok
    pair, token, by_name = snowflake.control()["logins"]
    assert (pair["AUTHENTICATOR"], token["TOKEN"], by_name["LOGIN_NAME"]) == (
        "SNOWFLAKE_JWT",
        "t0ken",
        "NAMED",
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"connection": {"user": "u"}, "exclude": {"tables": ["t"]}},
        {"conection": {}},
        {"connection": {"user": "u"}, "account_usage": "a.b; drop table t"},
    ],
)
def test_wrong_settings(settings):
    with pytest.raises(HarvesterError):
        SnowflakeConnector(settings)


def test_more_dynamic_tables_than_one_show_gives(snowflake):
    names = [f"IT'S {number:05}" for number in range(SHOW_LIMIT + 1)]
    snowflake.load(**listing(*((name, "A", {"is_dynamic": "YES"}) for name in (names[0], names[-1]))))
    text = "create dynamic table d as select a from u"
    snowflake.control(dynamic_tables=[{"name": name, "text": text} for name in names])
    [catalog] = [batch for batch in pulled(snowflake) if isinstance(batch, Catalog)]
    assert [sql.endswith("from u") for sql in catalog.rows["definition"].to_pylist()] == [True, True]


def test_standard_edition_and_a_view_that_lacks_a_column_that_lineage_does_not_need(project, snowflake):
    tables = listing(("V", "A", {"table_type": "VIEW"}))
    views = [{"table_id": 0, "table_schema": "S", "view_definition": "select a from u"}]
    snowflake.load(query_history=[query("1", INSERT, query_type="INSERT")])
    snowflake.load(without=["row_count", "last_altered", "last_ddl"], views=views, **tables)
    said = project.harvest()
    assert "Standard Edition" in " ".join((said.stdout + said.stderr).split())
    assert project.edges("evidence") == {"S.U.A -> S.T.A parsed", "S.U.A -> S.V.A parsed"}
    assert project.gaps() == set()
    findings = {found.subject: found for found in SnowflakeConnector(snowflake.settings()).diagnose()}
    assert all(found.ok for found in findings.values())
    assert "Standard Edition" in findings["ACCESS_HISTORY"].detail


def test_a_view_that_lacks_a_needed_column_fails_and_asks_for_no_grant(snowflake):
    snowflake.load(without=["table_type"], **listing(("U", "A", {})))
    [notice] = notices(pulled(snowflake))
    assert notice.failed
    assert "TABLES is not as expected" in notice.message
    assert "GRANT" not in notice.message + notice.remedy


def test_the_catalog_has_counts_and_times_of_change(snowflake):
    snowflake.load(**listing(("U", "A", {"row_count": 5, "last_altered": at(0)})))
    [row] = pulled(snowflake)[0].rows.to_pylist()
    assert (row["column"], row["row_count"], row["last_altered"].isoformat()) == ("A", 5, at(0))
