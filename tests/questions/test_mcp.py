"""The MCP server, through the `mcp` package's own client."""

import asyncio
import json
import socket

import pytest
from mcp import Client, StdioServerParameters

from harvester import Lake
from harvester.mcp_server import ServedLake, build_server
from harvester.outputs.bounded import MOST_BYTES, bounded
from tests.support.cli import HARVESTER, cli

DROP = "alter table raw.orders drop column amount"


def talk(server, *calls):
    async def run():
        async with Client(server) as client:
            return (await client.list_tools()).tools, await asyncio.gather(
                *(client.call_tool(name, arguments) for name, arguments in calls)
            )

    return asyncio.run(run())


def ask(shop, *calls, **settings):
    lake = ServedLake(shop.lake, config=shop.config)
    vars(lake).update(settings)
    return talk(build_server(lake), *calls)[1]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_serves_every_tool_as_python_answers_and_changes_nothing(shop):
    lake, before = Lake(shop.lake, config=shop.config), files(shop.folder)
    calls = {
        "search": {"words": "email"},
        "describe": {"name": "marts.revenue"},
        "upstream": {"name": "marts.mystery"},
        "impact": {"name": "raw.rates"},
        "why": {"name": "revenue.total"},
        "diff": {"start": "2026-03-02 08:04"},
        "check": {"sql": DROP, "database": "db"},
    }
    others = ("sql", {"query": "select count(*) as n from table_edges"}), ("unused", {})
    options = ["mcp", "--lake", str(shop.lake), "--config", str(shop.config)]
    tools, (*results, rows, unused) = talk(
        StdioServerParameters(command=HARVESTER, args=options, env={"HARVESTER_KEY": "a key for tests"}),
        *calls.items(),
        *others,
    )
    assert {tool.name for tool in tools} == {*calls, "sql", "unused"}
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
    for (name, arguments), result in zip(calls.items(), results, strict=True):
        expected = getattr(lake, name)(**arguments).to_dict() | {"cut": []}
        assert json.loads(result.content[0].text) == result.structured_content == expected, name
    assert results[2].structured_content["gaps"] and not results[-1].structured_content["passed"]
    assert rows.structured_content["rows"] == [{"n": len(lake.sql("from table_edges"))}]
    assert rows.structured_content["gaps"]
    assert unused.is_error and "covers only 1 day" in unused.content[0].text
    assert files(shop.folder) == before


def test_sql_reaches_no_other_file_and_no_server(shop, tmp_path):
    (secret := tmp_path / "private.csv").write_text("word\nsesame\n")
    data = next(shop.lake.rglob("*.parquet")).parent
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        queries = [
            f"from '{secret}'",
            f"from read_text('{secret}')",
            f"from '{data}{'/..' * len(data.parts)}{secret}'",
            f"from '{url}/a.csv'",
            f"copy (select 1) to '{data}/out.csv'",
            f"attach '{tmp_path}/new.db'",
            f"install httpfs from '{url}'",
            "set enable_external_access = true",
            f"select 1; copy (select 1) to '{tmp_path}/out.csv'",
        ]
        results = ask(shop, *(("sql", {"query": query}) for query in queries))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    for query, result in zip(queries, results, strict=True):
        text = result.content[0].text
        assert result.is_error and "sesame" not in text, query
        assert "read-only" in text or "one query" in text or "httpfs" in text, (query, text)
    assert list(tmp_path.iterdir()) == [secret] and not (data / "out.csv").exists()


def test_check_takes_a_path_for_sql_that_it_does_not_understand(shop, tmp_path):
    (file := tmp_path / "change.sql").write_text("create table db.marts.sesame as select 1 as a")
    named, empty = ask(shop, ("check", {"sql": str(file)}), ("check", {"sql": " "}))
    assert not named.structured_content["passed"] and "sesame" not in named.content[0].text.lower()
    assert empty.is_error and "no SQL" in empty.content[0].text


def test_answers_are_bounded_and_say_so(shop):
    many, wide, few, unknown = ask(
        shop,
        ("sql", {"query": "from range(1000000000)"}),
        ("sql", {"query": "select repeat('é', 100000) as text from range(50)"}),
        ("search", {"words": "email", "limit": 1}),
        ("describe", {"name": "revenu"}),
    )
    assert len(many.structured_content["rows"]) == 200
    for result in (many, wide, few):
        assert result.structured_content["cut"] and len(result.content[0].text.encode()) <= MOST_BYTES
    assert unknown.is_error and "DB.MARTS.REVENUE" in unknown.content[0].text


def test_a_long_list_does_not_crowd_out_the_gaps():
    answer = bounded({"edges": [{"name": "x" * 100}] * 50_000, "gaps": [{"reason": "unparsed"}] * 3})
    assert len(answer["gaps"]) == 3 and len(json.dumps(answer, separators=",:")) <= MOST_BYTES
    assert answer["cut"] == [f"edges: only the first {len(answer['edges'])} of 50,000 are shown."]


def test_an_endless_query_is_stopped(shop):
    [result] = ask(
        shop, ("sql", {"query": "select sum(range) from range(1000000000000000)"}), sql_seconds=0.3
    )
    assert result.is_error and "stopped after 0.3 seconds" in result.content[0].text


def test_a_missing_lake_stops_the_server(tmp_path):
    assert "no lake" in cli("mcp", "--lake", tmp_path / "none", expect=2).stderr
