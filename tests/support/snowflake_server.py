"""A stand-in for Snowflake: fakesnow, with results in chunks and faults on demand. It prints its port.

It runs in fakesnow's own environment. tests/support/snowflake.py starts it and posts to /control.
"""

import asyncio
import base64
import gzip
import json
import logging
import re
import socket
import warnings

import pyarrow as pa
import uvicorn
from fakesnow.server import login_request, query_request, routes, sessions, shared_fs
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

CHUNK_ROWS = 7
# Columns are text unless a type follows. The real views have more.
VIEWS = {
    "QUERY_HISTORY": "query_id query_text query_type query_tag database_name schema_name session_id:number "
    "transaction_id:number user_name execution_status error_message start_time:time end_time:time "
    "rows_inserted:number rows_updated:number rows_deleted:number rows_unloaded:number "
    "query_parameterized_hash role_name bytes_scanned:number",
    "QUERY_ATTRIBUTION_HISTORY": "query_id start_time:time end_time:time credits_attributed_compute:real "
    "credits_used_query_acceleration:real",
    "QUERY_METERING_HISTORY": "query_id query_metering_hour:time credits_used_compute:real",
    "GRANTS_TO_SHARES": "granted_on object_database object_schema object_name deleted_on:time",
    "ACCESS_HISTORY": "query_id query_start_time:time user_name parent_query_id direct_objects_accessed:json "
    "base_objects_accessed:json objects_modified:json object_modified_by_ddl:json event_source "
    "additional_properties:json",
    "TABLES": "table_id:number table_catalog table_schema table_name table_owner table_type is_dynamic "
    "is_hybrid row_count:number bytes:number comment created:time last_altered:time deleted:time",
    "COLUMNS": "table_id:number column_name ordinal_position:number data_type comment deleted:time",
    "VIEWS": "table_id:number table_schema view_definition created:time last_ddl:time deleted:time",
    "PIPES": "pipe_catalog pipe_schema pipe_name definition deleted:time",
    "TAG_REFERENCES": "tag_name tag_value domain object_database object_schema object_name column_name "
    "object_deleted:time",
    **{
        f"{kind.upper()}S": f"{kind}_catalog {kind}_schema {kind}_name {kind}_owner "
        f"argument_signature data_type {kind}_language {kind}_definition created:time deleted:time"
        for kind in ("function", "procedure")
    },
    "TASKS": "task_database task_schema task_name task_owner definition created:time deleted:time",
    "TASK_HISTORY": "query_id database_name schema_name name query_start_time:time",
    "STAGES": "stage_catalog stage_schema stage_name stage_url created:time deleted:time",
    "TABLE_DML_HISTORY": "table_id:number database_name schema_name table_name start_time:time "
    "rows_added:number rows_removed:number rows_updated:number",
    "COPY_HISTORY": "table_id:number table_catalog_name table_schema_name table_name pipe_catalog_name "
    "pipe_schema_name pipe_name stage_location row_count:number last_load_time:time",
    "SNOWPIPE_STREAMING_CHANNEL_HISTORY": "table_id:number table_database_name "
    "table_schema_name table_name created_on:time",
    "SNOWPIPE_STREAMING_FILE_MIGRATION_HISTORY": "table_id:number database_name schema_name table_name "
    "start_time:time",
    "AGGREGATE_ACCESS_HISTORY": "interval_start_time:time query_parameterized_hash objects_modified:json",
    "OBJECT_DEPENDENCIES": " ".join(
        f"{side}_{part}"
        for side in ("referencing", "referenced")
        for part in ("database", "schema", "object_name", "object_domain")
    ),
}
TYPES = {"": "VARCHAR", "number": "BIGINT", "real": "DECIMAL(38, 9)", "time": "TIMESTAMPTZ", "json": "JSON"}

state = {"faults": [], "dynamic_tables": [], "sent": [], "logins": []}
chunks = []
contents = dict.fromkeys(VIEWS)  # each view's rows as JSON, and the columns that it lacks
answers = {}
EMPTY = ("[]", ())


def load(view, rows, without):
    given = json.dumps([{key.upper(): value for key, value in row.items()} for row in rows]), tuple(without)
    if contents[view] == given:
        return
    contents[view] = given
    declared = (column.partition(":") for column in VIEWS[view].split())
    columns = {name.upper(): TYPES[kind] for name, _, kind in declared if name not in without}
    shared_fs.duck_conn.cursor().execute(
        f"CREATE OR REPLACE TABLE SNOWFLAKE.ACCOUNT_USAGE.{view} AS "
        f"SELECT unnest(json_transform(?, '{json.dumps([columns])}'), max_depth := 2)",
        given[:1],
    )


async def control(request):
    """Set faults and views' rows, and answer with what clients have sent since the last call."""
    order = await request.json()
    without = order.pop("without", ())
    for view in VIEWS if order.get("reset") else ():
        load(view, [], ())
    for view, rows in order.pop("views", {}).items():
        load(view, rows, without)
    answer = {"sent": state["sent"], "logins": state["logins"]}
    state.update(order, sent=[], logins=[])
    return JSONResponse(answer)


async def body_of(request):
    body = await request.body()
    return json.loads(gzip.decompress(body) if request.headers.get("Content-Encoding") == "gzip" else body)


async def login(request):
    state["logins"].append((await body_of(request))["data"])
    answer = json.loads((await login_request(request)).body)
    answer["data"] |= {"masterToken": "none", "sessionId": len(sessions)}  # client 5 requires both
    return JSONResponse(answer)


async def fault_for(subject):
    """A fault is {"on": a pattern, "errno", "http" or "stall", "after": how many pass first, "times"}."""
    for fault in state["faults"]:
        if re.search(fault["on"], subject, re.IGNORECASE | re.DOTALL):
            fault["seen"] = fault.get("seen", 0) + 1
            if 0 < fault["seen"] - fault.get("after", 0) <= fault.get("times", 10**6):
                if "stall" in fault:
                    await asyncio.Event().wait()
                if "http" in fault:
                    return Response(status_code=fault["http"])
                code = f"{fault['errno']:06d}"
                data = {"errorCode": code, "sqlState": "02000"}
                return JSONResponse({"success": False, "code": code, "message": "Refused", "data": data})
    return None


async def query(request):
    sql = (await body_of(request))["sqlText"]
    state["sent"].append(sql)
    if fault := await fault_for(sql):
        return fault
    if sql.startswith("SHOW DYNAMIC TABLES"):
        limit, after = re.search(r"LIMIT (\d+)(?: FROM '(.*)')?$", sql).groups("")
        rows = sorted(state["dynamic_tables"], key=lambda row: row["name"])
        return shown([row for row in rows if row["name"] > after.replace("''", "'")][: int(limit)])
    response = await executed(request, sql)
    answer = json.loads(response.body)
    if not answer["success"] or not answer["data"].get("rowsetBase64"):
        return response
    rows = pa.ipc.open_stream(base64.b64decode(answer["data"]["rowsetBase64"])).read_all()
    first, *others = (rows.slice(start, CHUNK_ROWS) for start in range(0, len(rows), CHUNK_ROWS))
    answer["data"]["rowsetBase64"] = base64.b64encode(as_stream(first)).decode()
    answer["data"]["chunks"] = [kept_chunk(request, part) for part in others]
    answer["data"]["chunkHeaders"] = {"x-chunk": "yes"}
    return JSONResponse(answer)


async def executed(request, sql):
    """fakesnow is slow, so it runs a query once for the same rows. With no rows, any period is the same."""
    views = [view for view in VIEWS if re.search(rf"\.{view}\b", sql, re.IGNORECASE)]
    if all(contents[view] == EMPTY for view in views if view != "TABLES"):
        sql = re.sub(r"'\d{4}-\d\d-\d\dT[\d:.]+\+00:00'", "?", sql)
    key = (sql, *map(contents.get, views))
    if key not in answers:
        answers[key] = await query_request(request)
    return answers[key]


def as_stream(rows):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()


def kept_chunk(request, rows):
    chunks.append(as_stream(rows))
    url, size = f"{request.base_url}chunks/{len(chunks) - 1}", len(chunks[-1])
    return {"url": url, "rowCount": len(rows), "uncompressedSize": size, "compressedSize": size}


async def chunk(request):
    return await fault_for("a chunk") or Response(chunks[request.path_params["number"]])


def shown(rows):
    text = {"type": "text", "nullable": True, "length": 1 << 24, "byteLength": 1 << 24}
    data = {
        "queryResultFormat": "json",
        "rowtype": [{"name": name, **text} for name in ("name", "text")],
        "rowset": [[row["name"], row["text"]] for row in rows],
        "total": len(rows),
        "queryId": "00000000-0000-0000-0000-000000000000",
    }
    return JSONResponse({"success": True, "data": data})


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    shared_fs.connect("SNOWFLAKE", "ACCOUNT_USAGE")
    ours = [
        Route("/control", control, methods=["POST"]),
        Route("/chunks/{number:int}", chunk),
        Route("/session/v1/login-request", login, methods=["POST"]),
        Route("/queries/v1/query-request", query, methods=["POST"]),
    ]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        uvicorn.Server(uvicorn.Config(Starlette(routes=ours + routes), log_level="error")).run(
            sockets=[listener]
        )
