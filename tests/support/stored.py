"""Lakes made from rows of the stored tables, for tests of the lake itself."""

import json
from contextlib import chdir
from pathlib import Path

import duckdb

from harvester.lake.store import open_store
from harvester.lake.tables import tables
from harvester.lake.transaction import Transaction
from harvester.sql_files import literal


def commit_rows(lake, **rows):
    """Append lists of dicts to tables, as one snapshot of the system `dw`."""
    with Transaction(open_store(lake)) as txn:
        for table, records in rows.items():
            shape = json.dumps([{name: tables()[table].columns[name] for row in records for name in row}])
            values = f"from_json({literal(json.dumps(records))}, {literal(shape)})"
            txn.append(table, f"SELECT row.* FROM (SELECT unnest({values}) AS row)", "dw")
        return txn.commit({"rows": sum(map(len, rows.values()))}, {})


def stock_rows(lake, query, before=""):
    """What DuckDB alone gives through lake.sql."""
    with chdir(lake), duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute(before + Path("lake.sql").read_text())
        return db.execute(query).fetchall()
