"""Storing declarations and labels as they were given. Their names are resolved anew at each harvest."""

from collections.abc import Callable, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from harvester.lake.transaction import Transaction
from harvester.masking.mask import mask
from harvester.names import is_location, starred_location
from harvester.namespaces import OWN_NAMESPACE, plain_url
from harvester.records import DECLARED_EDGES, LOCATIONS, Declarations, Label, Locations, with_all_columns
from harvester.sql_files import load_queries

_LABEL_FIELDS = ("kind", "system", "pattern", "value")
_EVENTS = "events"  # the origin of labels that came with no document


def stage(
    txn: Transaction,
    declarations: Declarations,
    system: str | None,
    now: datetime,
    as_stored: Callable[[str, bool], str],
) -> int:
    """Store what is new, and count it. `system` settles a name that several systems have.

    `as_stored` gets each expression, and whether it comes from a lake's own export and so is masked already.
    """
    queries = load_queries(__file__, "facts.sql")
    given = with_all_columns(declarations.edges, DECLARED_EDGES)
    is_own = pc.starts_with(given["writer"], f"{OWN_NAMESPACE}/").fill_null(False)
    texts = list(zip(given["expression"].to_pylist(), is_own.to_pylist(), strict=True))
    # Masked before DuckDB sees them, since it may spill to disk.
    masked = {(text, own): as_stored(text, own) for text, own in dict.fromkeys(texts) if text is not None}
    expressions = pa.array(map(masked.get, texts), pa.string())
    txn.db.register("declared_given", given.drop_columns("expression").append_column("masked", expressions))
    txn.db.execute(f"CREATE OR REPLACE TEMP VIEW declared_stored AS {txn.scan('declarations')}")
    values = {"document": declarations.name, "home": system}
    txn.db.execute(queries["incoming"], values)
    if declarations.name is None:
        txn.db.execute(queries["new_events"], {"now": now})
    else:
        txn.db.execute(queries["new_version"], {"now": now, "document": declarations.name})
    [(count,)] = txn.db.execute("SELECT count(*) FROM declared_new").fetchall()
    if count:
        txn.append("declarations", "FROM declared_new")
    return int(count) + store_labels(txn, declarations.labels, declarations.name or _EVENTS)


def store_labels(txn: Transaction, labels: Sequence[Label], origin: str = "config") -> int:
    """Those of the configuration or a document replace its earlier ones; those of events add up.

    Gives the number added and removed.
    """
    rows = {(label.kind, label.system, label.pattern, label.value) for label in labels}
    if origin == _EVENTS:
        if not rows:
            return 0
        query = f"SELECT {', '.join(_LABEL_FIELDS)} FROM {txn.scan('labels')} WHERE origin = ?"
        rows.update(txn.db.execute(query, [origin]).fetchall())
    return txn.replace_set("labels", {"origin": origin}, _LABEL_FIELDS, rows)


def store_locations(txn: Transaction, locations: Locations, system: str, now: datetime) -> None:
    rows = with_all_columns(locations.rows, LOCATIONS)
    urls = rows["location"].to_pylist()
    # Cleaned before DuckDB sees them, since it may spill to disk.
    clean = {url: starred_location(plain_url(url)) for url in set(urls) if url and is_location(url)}
    places = pa.array(map(clean.get, urls), pa.string())
    txn.db.register("declared_given", rows.drop_columns("location").append_column("location", places))
    query = load_queries(__file__, "facts.sql")["new_locations"].format(stored=txn.scan("locations", system))
    if txn.db.execute(query, {"now": now}).fetchall() != [(0,)]:
        txn.upsert("locations", "FROM declared_new", system, ("table_name", "location"))


def mask_expression(expression: str, dialect: str, keep_literals: bool) -> str:
    """As a written column of a query, so that it keeps the constants that count in one."""
    template = mask(f"SELECT {expression}\nFROM t", dialect, keep_literals, written=True)
    return template.removeprefix("SELECT").removesuffix("FROM t").strip()
