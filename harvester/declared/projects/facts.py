"""Masking a project, and storing it as the latest version of its name."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from harvester.dialects import canonical_dialect, rules
from harvester.errors import HarvesterError
from harvester.lake.transaction import Transaction
from harvester.masking.formulas import mask_formula
from harvester.masking.mask import MAX_TEXT_BYTES, mask
from harvester.records import Connection, Field, Node, Notice, Project
from harvester.scripts.clauses import first_keys

_VIEW = "CREATE VIEW v AS "  # in which every constant counts
_QUERY_STARTS = ("SELECT", "WITH", "FROM", "VALUES")
_ROWS = pa.schema(dict.fromkeys(("writer", "input", "body"), pa.string()))


def writer_of(project: Project) -> str:
    return f"{project.tool}:{project.name}"


@dataclass(frozen=True, slots=True)
class Masking:
    given: Connection  # by the source or the command line
    dialects: Mapping[str, str]  # of the lake's systems
    shown: Callable[[str, str], str]  # masked text in a dialect, as the lake stores it

    def project(self, project: Project) -> Project:
        settled, sql = cache(self._settled), cache(self._sql)

        def field(given: Field, dialect: str) -> Field:
            formula = given.formula
            if formula is not None:
                formula = mask_formula(formula, given.language or "tableau", lambda c: self.shown(c, ""))
            texts = (sql(f"{_VIEW}SELECT ", text, dialect) for text in given.sql)
            return replace(given, formula=formula, sql=tuple(dict.fromkeys(texts)))

        def node(given: Node) -> Node:
            connection = settled(given.connection)
            dialect = readable(connection.dialect)
            queries = (sql(_VIEW, _as_query(text, dialect), dialect) for text in given.sql)
            return replace(
                given,
                connection=connection,
                sql=tuple(dict.fromkeys(queries)),
                setup=tuple(sql("", text, dialect) for text in given.setup),
                fields=tuple(field(one, dialect) for one in given.fields),
                conditions=tuple(field(one, dialect) for one in given.conditions),
            )

        return replace(project, nodes=tuple(map(node, project.nodes)))

    def _sql(self, lead: str, text: str, dialect: str) -> str:
        masked = mask(lead + text, dialect) if len(text) <= MAX_TEXT_BYTES else ""
        return self.shown(masked, dialect).removeprefix(lead).rstrip("; \n")

    def _settled(self, own: Connection) -> Connection:
        """A dialect that neither the files nor the user state rules out no system, so it stays a guess."""
        given, stated = self.given, None if own.dialect_is_guess else own.dialect
        system = own.system or given.system
        system = next((name for name in self.dialects if name.lower() == (system or "").lower()), system)
        dialect = self.dialects.get(system or "") or stated or given.dialect
        database, schema = own.database or given.database, own.schema or given.schema
        if dialect:
            return Connection("", readable(dialect) or dialect, database, schema, system)
        guess = readable(own.dialect)
        quotes = rules(guess).lexicon.string_quotes
        alike = {d for d in self.dialects.values() if set(rules(d).lexicon.string_quotes) >= set(quotes)}
        dialect = (alike.pop() if len(alike) == 1 else "") or guess
        return Connection("", dialect, database, schema, system, dialect_is_guess=True)


def readable(dialect: str | None) -> str:
    """A product whose SQL we do not know is read as generic SQL."""
    with suppress(HarvesterError):
        return canonical_dialect(dialect or "")
    return ""


def _as_query(text: str, dialect: str) -> str:
    first = first_keys(text, rules(dialect).lexicon, 1)
    return text if first and first[0] in _QUERY_STARTS else f"SELECT * FROM {text}"


def stage_projects(
    txn: Transaction, name: str, bodies: Mapping[str, str], complete: bool, now: datetime
) -> tuple[int, list[Notice]]:
    """Store those of an input's projects, given by writer, that are new. Gives their number."""
    latest = "QUALIFY row_number() OVER (PARTITION BY writer ORDER BY effective_at DESC) = 1"
    query = f"SELECT writer, input, if(writer IN $writers, body, left(body, 1)) FROM {txn.scan('projects')}"
    rows = txn.db.execute(f"{query} {latest}", {"writers": list(bodies)}).fetchall()
    stored = {writer: (given_as, body) for writer, given_as, body in rows if body}
    new: dict[str, str | None] = {
        writer: body for writer, body in bodies.items() if stored.get(writer, ("", ""))[1] != body
    }
    notices = [
        Notice(
            f"{writer} replaces the project of that name that came from {stored[writer][0]}.",
            "If they are two projects, rename one, or harvest a folder that holds both.",
        )
        for writer in new
        if writer in stored and stored[writer][0] != name
    ]
    if complete:
        new |= {w: None for w, (given_as, _) in stored.items() if given_as == name and w not in bodies}
    if new:
        table = pa.table([list(new), [name] * len(new), list(new.values())], schema=_ROWS)
        txn.db.register("new_projects", table)
        txn.delete("projects", "stamp IS NULL AND writer IN (SELECT writer FROM new_projects)")
        txn.append("projects", f"SELECT *, '{now.isoformat()}' AS effective_at FROM new_projects")
    return len(new), notices


def encoded(project: Project) -> str:
    return msgspec.json.encode(project).decode()


def decoded(bodies: Sequence[str | None]) -> list[Project | None]:
    return [msgspec.json.decode(body, type=Project) if body else None for body in bodies]
