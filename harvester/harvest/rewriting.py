"""Rewriting a lake's facts as a harvest would store them today, and replaying them.

Stored templates go through the same masking as a log's texts. So they get the ids that the log would give,
and harvesting it again finds nothing new.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC
from functools import lru_cache
from typing import Any

import pyarrow as pa

from harvester.config import Config
from harvester.declared import mask_expression
from harvester.declared.lifetimes import DECLARED
from harvester.harvest.digests import Digests
from harvester.harvest.facts import EPOCH
from harvester.harvest.forgotten import Forgotten
from harvester.harvest.replaying import replay_system
from harvester.harvest.request import Progress
from harvester.harvest.scripts import version_digest
from harvester.harvest.systems import Systems
from harvester.harvest.tallies import spare
from harvester.harvest.workers import WorkerPool
from harvester.lake.key import Key
from harvester.lake.tables import tables
from harvester.lake.transaction import Transaction
from harvester.masking.mask import mask
from harvester.masking.shaper import LOGIC_ID_LENGTH, Shaper
from harvester.masking.skeleton import bind_names
from harvester.names import is_location, starred_location
from harvester.records import STATEMENTS, with_all_columns
from harvester.sql_files import literal, load_queries

_PAGE = 20_000
_PATH_IN_JSON = re.compile(r'(?<=")[^"\\]*/[^"\\]*(?=")')
# The replay makes these again. Any other table is kept, and searched for the forgotten words.
_REPLAYED = ("activity", "changes", "fills", "lives", "outcomes", "read_spans", "readings", "routines")
_CACHES = ("skeletons", "analyses", "checkpoints")
# Their declared rows depend on the configuration of the last harvest, so they are kept and not made again.
_PARTLY_DECLARED = ("edges", "links", "doubts")
_WORDLESS = ("digests", "forgotten", "commits", "systems", "expiries")


@dataclass(frozen=True, slots=True)
class Rewritten:
    statements: int  # distinct ones
    statements_changed: int
    errors_changed: int


class Rewriting:
    def __init__(self, txn: Transaction, key: Key, forgotten: Forgotten, keep_literals: bool) -> None:
        """With `keep_literals`, the templates that have kept theirs go on doing so."""
        self._txn, self._db, self._forgotten, self._keep_literals = txn, txn.db, forgotten, keep_literals
        self._digests = Digests(txn.db, txn.scan, key, keep_literals, forgotten.text)
        self._keyed = self._digests.key_all(txn)

    def facts(self) -> Rewritten:
        txn = self._txn
        txn.files = [file for file in txn.files if file.table not in (*_REPLAYED, *_CACHES)]
        rewritten = self._mask_statements()
        self._clean("cleaned_records", f"FROM {txn.scan('records')}", _with_starred_locations)
        with_expression = self._mask_expressions()
        queries = {name: f"FROM {txn.scan(name)}" for name in tables() if name not in _WORDLESS}
        queries |= {name: f"FROM {txn.scan(name, DECLARED)}" for name in _PARTLY_DECLARED}
        queries |= {name: self._query(name) for name in ("runs", "shapes", "listings")}
        queries |= {name: with_expression(queries[name]) for name in ("declarations", "edges")}
        queries["records"] = "SELECT DISTINCT md5(record)[:20] AS record_id, record FROM cleaned_records"
        for table in sorted({file.table for file in txn.files} & queries.keys()):
            self._clean("cleaned", queries[table])
            self._replace(table, "cleaned")
        self._digest_documents()
        self._digests.open_kept(txn.scan("shapes"))
        self._digests.store(txn)
        return rewritten

    def replay(self, config: Config, progress: Progress) -> None:
        known = self._db.execute(f"SELECT system, dialect FROM {self._txn.scan('systems')}").fetchall()
        analysis = config.analysis
        with WorkerPool(analysis.workers, analysis.time_limit, analysis.dask_scheduler) as pool:
            for system in Systems(dict(known), config).in_lake():
                replay_system(self._txn, system, EPOCH, (), pool, progress)
        spare(self._txn)

    def names_with(self, stand_in: str) -> list[tuple[str | None, str | None]]:
        """After the replay: each table or location, with a column or none, whose name holds it."""
        return self._db.execute(self._query("names"), {"stand_in": stand_in}).fetchall()

    def _query(self, name: str) -> str:
        query = load_queries(__file__, "rewriting.sql")[name].replace("{length}", str(LOGIC_ID_LENGTH))
        return re.sub(r"\{(\w+)\}", lambda table: self._txn.scan(table[1]), query).strip().rstrip(";")

    def _mask_statements(self) -> Rewritten:
        db, digests = self._db, self._digests
        db.execute(self._query("texts"))
        no_plans = self._txn.scan("skeletons")
        # Those that lose their literals are keyed before the shaper gets them. It leaves a digest as it is.
        shapers = {
            False: Shaper(db, no_plans, False, self._forgotten.text),
            True: Shaper(db, no_plans, True, digests.for_batch),
        }
        for (dialect, keeps), rows in self._as_logged():
            batch = self._forgotten.unmasked(with_all_columns(rows, STATEMENTS))
            digests.expect(batch, dialect)
            db.register(
                "shaped", shapers[keeps].shape(batch, dialect).append_column("number", rows["number"])
            )
            db.register("found_shapes", shapers[keeps].new_shapes())
            shapers[keeps].new_skeletons()
            db.execute("INSERT INTO new_texts SELECT number, shape_id, names, error FROM shaped")
            db.execute("INSERT INTO new_shapes BY NAME FROM found_shapes")
        db.execute(self._query("strays"))
        [counts] = db.execute(self._query("counts")).fetchall()
        return Rewritten(*counts)

    def _as_logged(self) -> Iterator[tuple[tuple[str, bool], pa.Table]]:
        """The stored texts in batches, each of one dialect, and of which all or none keep their literals."""

        @lru_cache(maxsize=2)
        def masked(template: str, dialect: str, written: bool, failed: bool) -> str:
            return self._keyed(template, mask(template, dialect, written=written, failed=failed), dialect)

        [(count,)] = self._db.execute("SELECT count(*) FROM stored_texts").fetchall()
        for start in range(0, count, _PAGE):
            values = {"start": start, "stop": start + _PAGE, "length": LOGIC_ID_LENGTH}
            groups: dict[tuple[str, bool], list[dict[str, Any]]] = {}
            for row in self._db.sql(self._query("page"), params=values).to_arrow_table().to_pylist():
                text, dialect = row["template"] or "", row["dialect"] or ""
                keeps = self._keep_literals and row["kept_literals"]
                if not keeps:
                    text = masked(text, dialect, row["destination"] is not None, row["status"] == "failed")
                groups.setdefault((dialect, keeps), []).append(row | {"text": bind_names(text, row["names"])})
            schema = STATEMENTS.append(pa.field("number", pa.int64()))
            yield from ((group, pa.Table.from_pylist(rows, schema)) for group, rows in groups.items())

    def _mask_expressions(self) -> Callable[[str], str]:
        """Gives what puts the new expressions into a query's rows."""
        found = self._db.execute(self._query("expressions")).fetchall()
        new = [
            self._keyed(old, mask_expression(old, dialect, self._keep_literals), dialect)
            for old, dialect in found
        ]
        columns = [pa.array(texts, pa.string()) for texts in ([old for old, _ in found], new)]
        self._db.register("found_expressions", pa.table(columns, names=["expression", "masked"]))
        self._db.execute("CREATE OR REPLACE TABLE new_expressions AS FROM found_expressions")
        return lambda rows: (
            "SELECT old.* REPLACE (nullif(coalesce(masked, old.expression), '') AS expression) "
            f"FROM ({rows}) AS old LEFT JOIN new_expressions USING (expression)"
        )

    def _clean(self, name: str, query: str, first: Callable[[pa.Table], pa.Table] | None = None) -> None:
        """Make a table of a query's rows, less the forgotten words."""
        self._db.execute(f"CREATE OR REPLACE TABLE {name} AS FROM ({query}) LIMIT 0")
        with self._db.cursor() as source:
            for batch in source.sql(query).to_arrow_reader(_PAGE):
                rows = pa.Table.from_batches([batch])
                self._db.register("clean_rows", self._forgotten.rows(first(rows) if first else rows))
                self._db.execute(f"INSERT INTO {name} FROM clean_rows")

    def _replace(self, table: str, rows: str) -> None:
        """Each system gets files of its own, as from a harvest."""
        self._txn.files = [file for file in self._txn.files if file.table != table]
        if "system" not in tables()[table].columns:
            return self._txn.append(table, f"FROM {rows}")
        for (system,) in self._db.execute(f"SELECT DISTINCT system FROM {rows} ORDER BY 1").fetchall():
            self._txn.append(table, f"FROM {rows} WHERE system IS NOT DISTINCT FROM {literal(system)}")
        return None

    def _digest_documents(self) -> None:
        documents = []
        for system, name, at, writers, statements in self._db.execute(self._query("versions")).fetchall():
            contents: dict[str, list[object]] = {}
            for writer, *lineage in statements or ():
                contents.setdefault(writer, []).append(lineage)
            digest = version_digest(writers, contents)
            row = {"system": system, "name": name, "digest": digest, "writers": sorted(writers)}
            documents.append(row | {"effective_at": at.replace(tzinfo=UTC)})
        if documents:
            self._db.register("new_documents", pa.Table.from_pylist(documents))
            self._replace("documents", "new_documents")


def _with_starred_locations(records: pa.Table) -> pa.Table:
    """As connectors now give them."""

    def starred(path: re.Match[str]) -> str:
        return starred_location(path[0]) if is_location(path[0]) else path[0]

    texts = [
        _PATH_IN_JSON.sub(starred, text) if "/" in text else text for text in records["record"].to_pylist()
    ]
    return pa.table({"record_id": records["record_id"], "record": pa.array(texts, pa.string())})
