"""Seeing to it that a proposal's names are the lake's. It must not pass by being about other tables."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from harvester.errors import HarvesterError
from harvester.harvest.statements import Defaults
from harvester.harvest.systems import System
from harvester.masking.outline import outline
from harvester.names import is_location
from harvester.preview.proposal import Proposal
from harvester.questions.check.outcome import Outcome
from harvester.questions.edges import Place
from harvester.scripts.split import split_script

_SETS_DEFAULTS = re.compile(r"\s*(use\b|set\b.*search_path)", re.IGNORECASE | re.DOTALL)
_TEMPORARY = re.compile(r"\bcreate\b[\w\s]*?\b(temp|temporary|volatile)\s+(table|view)\b", re.IGNORECASE)
_SCHEMA_DDL = re.compile(
    r"\b(?:drop|alter|replace)\s+schema\s+(?:if\s+exists\s+)?[\"`]?([\w$]++)[\"`]?+(?!\.)", re.IGNORECASE
)


class KnownNames:
    """The tables of the system that a proposal is checked against."""

    def __init__(self, system: System, tables: list[Place]) -> None:
        systems = sorted({place.system for place in tables})
        if systems and system.name not in systems:
            raise HarvesterError(
                f"The lake has no system {system.name} to check this against.",
                f"Leave out --dialect, or choose with --system: {', '.join(systems)}.",
            )
        self._dialect = system.dialect
        own = (place.table_name for place in tables if place.system == system.name)
        self._names = sorted(name for name in own if not is_location(name))
        self._by_end = defaultdict(list)
        for name in self._names:
            *path, last = name.lower().split(".")
            ends = [last] if path else []
            if len(path) > 1:
                ends += [f"{path[-1]}.{last}", f"{path[-1]}.*"]
            for end in ends:
                self._by_end[end].append(name)

    def with_defaults(self, proposal: Proposal) -> Proposal:
        """Short names are in the lake's only schema, and in the only database that can be meant."""
        given = proposal.defaults
        schema = given.schema or _only(_parts(self._names, 2))
        proposal = replace(proposal, defaults=Defaults(given.database, schema))
        databases = _parts(self._names, 3)
        if len(databases) > 1:
            for _, longer in self._short_names(proposal):
                holding = _parts(longer, 3)
                databases = {name: databases[name] for name in databases.keys() & holding.keys()}
        return replace(proposal, defaults=Defaults(given.database or _only(databases), schema))

    def require_found(self, proposal: Proposal, outcome: Outcome) -> None:
        """Refuse a short name that may mean a table of the lake, and was not taken for it."""
        preview = outcome.preview
        touched = {
            *preview.written,
            *(place.table_name for place in outcome.reshaped),
            *(table for table, _ in preview.lineage.reads),
        }
        for name, longer in self._short_names(proposal):
            if touched.isdisjoint(longer):
                raise HarvesterError(
                    f"The SQL names {name.removesuffix('.*')}, and the lake has {', '.join(longer[:3])}.",
                    "Say where short names are, with --database and --schema.",
                )

    def _short_names(self, proposal: Proposal) -> Iterator[tuple[str, list[str]]]:
        for name in dict.fromkeys(_unplaced(proposal, self._dialect)):
            if longer := self._by_end.get(name.lower()):
                yield name, longer


def _parts(names: Iterable[str], from_end: int) -> dict[str, set[str]]:
    """The schemas or databases of some names, each with its spellings: a catalog's and a log's may differ."""
    spellings = defaultdict(set)
    for path in (name.split(".") for name in names):
        if len(path) >= from_end:
            spellings[path[-from_end].lower()].add(path[-from_end])
    return spellings


def _only(names: dict[str, set[str]]) -> str | None:
    if len(names) != 1:
        return None
    [(unquoted, spellings)] = names.items()
    return f'"{min(spellings)}"' if len(spellings) == 1 else unquoted


def _unplaced(proposal: Proposal, dialect: str) -> Iterator[str]:
    """The names that neither the SQL nor the defaults say where to find. A whole schema is `name.*`."""
    for script in proposal.scripts:
        database = script.database or proposal.defaults.database
        schema = script.schema or proposal.defaults.schema
        temporary: set[str] = set()
        for part in split_script(script.text, dialect):
            if _SETS_DEFAULTS.match(part.sql):
                break
            if not database and (whole := _SCHEMA_DDL.search(part.sql)):
                yield f"{whole[1]}.*"
            found = outline(part.sql, dialect)
            for parts in (*found.targets, *found.mentions):
                name = ".".join(text for text, _ in parts)
                if parts in found.targets and _TEMPORARY.search(part.sql):
                    temporary.add(name.lower())
                is_short = (len(parts) == 1 and not schema) or (len(parts) < 3 and not database)
                if is_short and name.lower() not in temporary:
                    yield name
