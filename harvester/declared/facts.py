"""Storing declarations as they were given. Their names are resolved anew at each harvest."""

from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa

from harvester.lake.transaction import Transaction
from harvester.masking.mask import mask
from harvester.namespaces import OWN_NAMESPACE
from harvester.records import DECLARED_EDGES, Declarations, Label, with_all_columns
from harvester.sql_files import load_queries

_LABEL_FIELDS = ("kind", "system", "pattern", "value")


def stage(
    txn: Transaction,
    declarations: Declarations,
    system: str | None,
    now: datetime,
    keep_literals: bool = False,
) -> int:
    """Store what is new, and count it. `system` settles a name that several systems have."""
    queries = load_queries(__file__, "facts.sql")
    given = with_all_columns(declarations.edges, DECLARED_EDGES)
    txn.db.register("declared_given", given)
    texts = txn.db.execute(queries["expressions"], {"own": f"{OWN_NAMESPACE}/"}).fetchall()
    masked = [_mask(text, declarations.dialect or "", keep_literals) for (text,) in texts]
    txn.db.register("declared_masks", _strings(text=[text for (text,) in texts], masked=masked))
    txn.db.execute(f"CREATE OR REPLACE TEMP VIEW declared_stored AS {txn.scan('declarations')}")
    values = {"document": declarations.name, "home": system, "own": f"{OWN_NAMESPACE}/"}
    txn.db.execute(queries["incoming"], values)
    if declarations.name is None:
        txn.db.execute(queries["new_events"], {"now": now})
    else:
        txn.db.execute(queries["new_version"], {"now": now, "document": declarations.name})
    [(count,)] = txn.db.execute("SELECT count(*) FROM declared_new").fetchall()
    if count:
        txn.append("declarations", "FROM declared_new")
    return int(count) + _stage_labels(txn, declarations.name, declarations.labels)


def _mask(expression: str, dialect: str, keep_literals: bool) -> str:
    """As a written column of a query, so that it keeps the constants that count in one."""
    template = mask(f"SELECT {expression}\nFROM t", dialect, keep_literals, written=True)
    return template.removeprefix("SELECT").removesuffix("FROM t").strip()


def _strings(**columns: Sequence[str | None]) -> pa.Table:
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


def _stage_labels(txn: Transaction, document: str | None, labels: Sequence[Label]) -> int:
    """A document's labels replace its earlier ones; those of events add up."""
    if document is None and not labels:
        return 0
    origin = document or "events"
    query = f"SELECT {', '.join(_LABEL_FIELDS)} FROM {txn.scan('labels')} WHERE origin = ?"
    stored = set(txn.db.execute(query, [origin]).fetchall())
    wanted = {(label.kind, label.system, label.pattern, label.value) for label in labels}
    if document is None:
        wanted |= stored
    if wanted == stored:
        return 0
    rows = sorted(wanted, key=str)
    columns = {name: [row[place] for row in rows] for place, name in enumerate(_LABEL_FIELDS)}
    txn.db.register("declared_labels", _strings(origin=[origin] * len(rows), **columns))
    txn.db.register("declared_origin", _strings(origin=[origin]))
    others = f"FROM {txn.scan('labels')} WHERE origin NOT IN (FROM declared_origin)"
    txn.replace("labels", f"{others} UNION ALL BY NAME FROM declared_labels")
    return len(wanted ^ stored)
