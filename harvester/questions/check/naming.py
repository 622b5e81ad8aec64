"""Seeing to it that a proposal's names are the lake's. It must not pass by being about other tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from harvester.config import Config
from harvester.errors import HarvesterError
from harvester.harvest.analysing import guarded
from harvester.harvest.statements import Defaults
from harvester.harvest.systems import System
from harvester.harvest.workers import WorkerPool
from harvester.lineage.model import CloneContainer, Context, Create, Drop, Effect, Rename, Use
from harvester.masking.outline import Outline, outline
from harvester.names import is_location, join, last_part, plain, split
from harvester.preview.proposal import Proposal
from harvester.questions.check.proposed import ProposedLake
from harvester.questions.records import Place
from harvester.questions.statements import NoSchemas
from harvester.records import Script
from harvester.replay.analyses import Task
from harvester.scripts.split import split_script


@dataclass(frozen=True, slots=True)
class _Statement:
    outline: Outline
    effects: tuple[Effect, ...]  # with the names as they are written: no defaults complete them

    @property
    def sets_defaults(self) -> bool:
        # Snowflake's CREATE SCHEMA also enters the schema, but says nothing of the database.
        uses = (effect for effect in self.effects if isinstance(effect, Use))
        return self.outline.verb != "CREATE" and any(not use.resets for use in uses)


class WrittenNames:
    """The names that a proposal's statements spell out, before the replay decides what they mean."""

    def __init__(self, proposal: Proposal, dialect: str, config: Config) -> None:
        self._scripts: list[tuple[Script, list[_Statement]]] = []
        with WorkerPool(1, config.analysis.time_limit, None) as pool:
            analyse = guarded(pool)
            for script in proposal.scripts:
                statements = []
                for part in split_script(script.text, dialect):
                    found = outline(part.sql, dialect)
                    # A query is slow to parse, and matters here only if it may fill a temporary table.
                    matters = not found.mentions or any(
                        _is_short(len(target), script, proposal.defaults) for target in found.targets
                    )
                    task = Task("", part.sql, Context(dialect), NoSchemas())
                    statements.append(_Statement(found, analyse(task).effects if matters else ()))
                self._scripts.append((script, statements))
        effects = [effect for _, found in self._scripts for each in found for effect in each.effects]
        self._cascades = any(isinstance(effect, Drop) and effect.cascade for effect in effects)
        self._removed = [removed for effect in effects if (removed := _removed_by(effect))]

    def unplaced(self, defaults: Defaults) -> Iterator[str]:
        """The names that neither the SQL nor the defaults say where to find. A whole schema is `name.*`."""
        for script, statements in self._scripts:
            temporary: set[str] = set()
            for statement in statements:
                removed = filter(None, map(_removed_by, statement.effects))
                if not (script.database or defaults.database):
                    yield from (name for name in removed if split(name)[1:] == ["*"])
                if statement.sets_defaults:
                    break
                made = (effect for effect in statement.effects if isinstance(effect, Create))
                own = {plain(last_part(effect.table)) for effect in made if effect.temporary}
                for parts in (*statement.outline.targets, *statement.outline.mentions):
                    name = join(text for text, _ in parts)
                    if parts in statement.outline.targets and plain(last_part(name)) in own:
                        temporary.add(plain(name))
                    if _is_short(len(parts), script, defaults) and plain(name) not in temporary:
                        yield name

    def only_cascade_drops(self, table: str) -> bool:
        """Whether a table that is gone went only by a CASCADE: no statement names it or its schema."""
        parts = split(table)
        ends = [parts[start:] for start in range(len(parts))]
        containers = [[*parts[start:end], "*"] for end in range(len(parts)) for start in range(end)]
        names = {plain(join(name)) for name in (*ends, *containers)}
        return self._cascades and names.isdisjoint(map(plain, self._removed))


def _removed_by(effect: Effect) -> str | None:
    """The table that it drops or renames, or `name.*` for a schema or a database."""
    if isinstance(effect, Drop | Rename):
        return f"{effect.name}.*" if effect.container else effect.name
    return f"{effect.name}.*" if isinstance(effect, CloneContainer) else None


def _is_short(parts: int, script: Script, defaults: Defaults) -> bool:
    has_schema, has_database = script.schema or defaults.schema, script.database or defaults.database
    return (parts == 1 and not has_schema) or (parts < 3 and not has_database)


class KnownNames:
    """The tables of the system that a proposal is checked against."""

    def __init__(self, system: System, tables: list[Place], written: WrittenNames) -> None:
        systems = sorted({place.system for place in tables})
        if systems and system.name not in systems:
            raise HarvesterError(
                f"The lake has no system {system.name} to check this against.",
                f"Leave out --dialect, or choose with --system: {', '.join(systems)}.",
            )
        self._written = written
        own = (place.table_name for place in tables if place.system == system.name)
        self._names = sorted(name for name in own if not is_location(name))
        self._by_end = defaultdict(list)
        for name in self._names:
            *path, last = map(plain, split(name))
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

    def require_found(self, proposal: Proposal, proposed: ProposedLake) -> None:
        """Refuse a short name that may mean a table of the lake, and was not taken for it."""
        preview = proposed.preview
        touched = {
            *preview.written,
            *(place.table_name for place in proposed.reshaped),
            *(table for table, _ in preview.lineage.reads),
        }
        for name, longer in self._short_names(proposal):
            if touched.isdisjoint(longer):
                raise HarvesterError(
                    f"The SQL names {name.removesuffix('.*')}, and the lake has {', '.join(longer[:3])}.",
                    "Say where short names are, with --database and --schema.",
                )

    def _short_names(self, proposal: Proposal) -> Iterator[tuple[str, list[str]]]:
        for name in dict.fromkeys(self._written.unplaced(proposal.defaults)):
            if longer := self._by_end.get(plain(name)):
                yield name, longer


def _parts(names: Iterable[str], from_end: int) -> dict[str, set[str]]:
    """The schemas or databases of some names, each with its spellings: a catalog's and a log's may differ."""
    spellings = defaultdict(set)
    for path in map(split, names):
        if len(path) >= from_end:
            spellings[path[-from_end].lower()].add(path[-from_end])
    return spellings


def _only(names: dict[str, set[str]]) -> str | None:
    if len(names) != 1:
        return None
    [(unquoted, spellings)] = names.items()
    return f'"{min(spellings)}"' if len(spellings) == 1 else unquoted
