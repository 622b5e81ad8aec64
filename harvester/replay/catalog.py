"""Which tables exist, with which columns, at the replay's present."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, cast

from msgspec import Struct, field

from harvester.dialects import Rules
from harvester.lineage.model import Context, TableSchema
from harvester.names import backed_up_table, is_temporary, join, last_part, shard_family, split
from harvester.replay.columns import Respelling
from harvester.replay.earlier import Earlier
from harvester.replay.events import DAY, UNDROP_WITHIN, Checkpoint
from harvester.replay.saved import Saved, Shelf, restored


class CatalogState(Struct):
    mentioned: set[str] = field(default_factory=set)  # read or written by a write, whether known or not
    schemas: set[str] = field(default_factory=set)  # in lower case: those that DDL made or put a table in
    logged_at: dict[str, int] = field(default_factory=dict)  # the last DDL on each table, for a day
    with_children: set[str] = field(default_factory=set)  # the tables that are some table's parent


def short_name(name: str) -> str:
    """What a table is called in any statement that names it: `orders` for `DW.RAW.ORDERS`."""
    return last_part(name).lower()


def by_short_name(names: Iterable[str]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for name in names:
        index.setdefault(short_name(name), []).append(name)
    return index


def _schema_of(name: str) -> str:
    return join(split(name)[:-1]).lower()


@lru_cache(maxsize=65536)
def _with_exact_table(name: str) -> str:
    """Databases and schemas come from settings and logs too, which spell them freely."""
    qualifiers, dot, table = name.rpartition(".")
    return qualifiers.lower() + dot + table


class FirstCatalog:
    """The first catalog that lists each table. It stands for all earlier time, where no DDL is logged."""

    def __init__(self, rules: Rules, names: Iterable[str], load: Callable[[str], TableSchema]) -> None:
        self._load = load
        self._fold = rules.fold
        self._respellings: dict[str, Respelling] = {}
        self._loaded: dict[str, TableSchema] = {}
        self.rewound: dict[str, TableSchema] = {}  # what tables were before ALTERs that the catalog shows
        self.appeared: dict[str, int] = {}  # when, for the tables that an earlier complete catalog lacked
        self.key: Callable[[str], str] = str if rules.case_sensitive_tables else str.lower
        if rules.quoted_tables_differ:
            self.key = _with_exact_table
        self.names = {self.key(name): name for name in names}
        # A catalog typed in lower case for Snowflake means the names as they are folded.
        self._folded = {self.key(rules.fold(name)): name for name in self.names.values()}
        self.spelling = lru_cache(maxsize=16384)(self._spelling)

    @classmethod
    def of(cls, rules: Rules, tables: Mapping[str, TableSchema]) -> "FirstCatalog":
        return cls(rules, tables, tables.__getitem__)

    @cached_property
    def by_short_name(self) -> dict[str, list[str]]:
        return by_short_name(self.names.values())

    @cached_property
    def schemas(self) -> dict[str, int]:
        """In lower case, each with the time from which it holds a table."""
        times = sorted((self.appeared.get(name, 0), _schema_of(name)) for name in self.names.values())
        return {schema: at for at, schema in reversed(times)}

    def sought_as(self, name: str) -> list[str]:
        """The keys of `Catalog.missed` that this table would have answered: its own, and its containers'."""
        parts = split(name)
        containers = (
            [] if name in self.appeared else [join(parts[:end]) + "." for end in range(1, len(parts))]
        )
        return [key.lower() for key in (*(join(parts[start:]) for start in range(len(parts))), *containers)]

    def _spelling(self, name: str) -> str | None:
        key = self.key(name)
        if (found := self.names.get(key) or self._folded.get(key)) or name.count(".") != 1:
            return found
        # The log names no database, and the catalog has this schema and table in just one.
        suffix = "." + name.lower()
        matches = [
            full for full in self.by_short_name.get(short_name(name), ()) if full.lower().endswith(suffix)
        ]
        if len(matches) > 1:
            matches = [full for full in matches if self.key(full).endswith("." + key)]
        return matches[0] if len(matches) == 1 else None

    def schema(self, spelling: str) -> TableSchema:
        return self.rewound.get(spelling) or self.listed(spelling)

    def respelling(self, table: str) -> Respelling:
        """Where the catalog spells a column otherwise than a statement that makes the table anew would."""
        if self.names.get(self.key(table)) != table:
            return ()
        if table not in self._respellings:
            names = dict(self.listed(table).columns)
            self._respellings[table] = tuple((self._fold(n), n) for n in names if self._fold(n) not in names)
        return self._respellings[table]

    def caught_up(self, schema: TableSchema) -> TableSchema:
        """A rewound table that has its listed columns again has their order and types too."""
        if schema.complete or schema.name not in self.rewound:
            return schema
        listed = self.listed(schema.name)
        return listed if dict(listed.columns).keys() == dict(schema.columns).keys() else schema

    def listed(self, spelling: str) -> TableSchema:
        if spelling not in self._loaded:
            self._loaded[spelling] = self._load(spelling)
        return self._loaded[spelling]


class _Overlay(ChainMap[str, TableSchema | None]):
    def notes(self) -> list[tuple[str, Any]]:
        own, real = self.maps
        kept = [found for found in cast(Shelf[Any], real).notes() if found[0] not in own]
        return kept + [(key, _name_and_parents(schema)) for key, schema in own.items() if schema]


def _name_and_parents(schema: TableSchema | None) -> tuple[str, list[str]] | None:
    return schema and (schema.name, [parent.name for parent in schema.parents if parent.role != "synonym"])


class Catalog:
    def __init__(self, first_catalog: FirstCatalog, saved: Saved, shards: bool) -> None:
        self.first_catalog = first_catalog
        self.state = restored(saved, "catalog", CatalogState)
        # By key; None if dropped.
        self.known: Shelf[TableSchema | None] = Shelf(saved, "known", TableSchema | None, _name_and_parents)
        # When, for UNDROP.
        self.dropped: Shelf[tuple[int, TableSchema | None]] = Shelf(
            saved, "dropped schemas", tuple[int, TableSchema | None], itemgetter(0)
        )
        self.shards = shards
        self._key = first_catalog.key
        self.now = 0
        # When each name was first looked for in vain, in lower case. A listing of it changes that past.
        # One that ends with a dot stands for any table in that schema or database.
        self.missed: dict[str, int] = {}
        self.changed: set[str] = set()  # the short names of tables with new columns, until they are taken
        self._earlier = Earlier[TableSchema | None]()
        self._earlier_schemas = Earlier[bool]()

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.save("catalog", self.state)
        self.known.save(checkpoint.differences)
        self.dropped.save(checkpoint.differences)

    def overlay(self) -> "Catalog":
        """One that a trial may change."""
        other = Catalog(self.first_catalog, {}, self.shards)
        other.known = cast(Shelf[TableSchema | None], _Overlay({}, self.known))
        other.state.schemas |= self.state.schemas
        other.state.with_children |= self.state.with_children
        other.now, other.missed = self.now, self.missed
        return other

    def name(self, name: str) -> str:
        """The name under which the table is stored."""
        if known := self.known.get(self._key(name)):
            return known.name
        return self.unlogged_name(name)

    def unlogged_name(self, name: str) -> str:
        """The same, for a table that the log has not made."""
        if self._key(name) not in self.first_catalog.names:
            self._miss(name)
        return self.first_catalog.spelling(name) or (self.shards and self.family(name)) or name

    def _miss(self, name: str) -> None:
        key = name.lower()
        self.missed[key] = min(self.now, self.missed.get(key, self.now))

    def family(self, name: str) -> str | None:
        undated = backed_up_table(name)
        is_backup = undated and (undated in self.state.mentioned or self._stored(undated) is not None)
        return None if is_backup else shard_family(name)

    def _stored(self, name: str) -> TableSchema | None:
        key = self._key(name)
        if key in self.known:
            return self.known[key]
        if listed := self.first_catalog.names.get(key):
            return self.first_catalog.schema(listed)
        self._miss(name)
        return None

    def find(self, name: str) -> TableSchema | None:
        return self.known.get(self._key(name)) or self._stored(self.unlogged_name(name))

    def settled(self, context: Context, has_schema: Callable[[str], bool] | None = None) -> Context:
        """PostgreSQL's search path starts with the user's own schema, which seldom exists."""
        if "?" not in "".join(context.search_path):
            return context
        prefix = f"{context.database}." if context.database else ""
        exists = has_schema or (lambda schema: self.has_schema_then(schema, self.now)[0])
        path = (e for e in context.search_path if not e.endswith("?") or exists((prefix + e[:-1]).lower()))
        return context._replace(search_path=tuple(entry.removesuffix("?") for entry in path))

    def has_schema_then(self, schema: str, at: int) -> tuple[bool, int | None]:
        """At a time within this replay, and when that may next have changed."""
        listed_at, self.now = self.first_catalog.schemas.get(schema), at
        if listed_at is not None and listed_at <= at:
            return True, None
        self._miss(schema + ".")
        exists, until = self._earlier_schemas.then(schema, at) or (schema in self.state.schemas, None)
        return exists, min(filter(None, (until, listed_at)), default=None)

    def put_schema(self, name: str, exists: bool, at: int) -> None:
        if exists != ((schema := name.lower()) in self.state.schemas):
            self._earlier_schemas.note(schema, at, not exists)
            self.state.schemas ^= {schema}

    def excuse(self, name: str) -> None:
        """It was only looked for in order to make a temporary table."""
        if self.missed.get(name.lower()) == self.now:
            del self.missed[name.lower()]

    def logged(self, name: str) -> TableSchema | None:
        return self.known.get(self._key(name))

    def is_logged(self, name: str) -> bool:
        return self.logged(name) is not None

    def is_as_first_listed(self, name: str) -> bool:
        key = self._key(name)
        return (
            key in self.first_catalog.names
            and key not in self.known
            and name not in self.first_catalog.rewound
        )

    def changed_since(self, name: str, at: int) -> bool:
        return self.state.logged_at.get(self._key(name), at - 1) >= at

    def forget(self, now: int) -> None:
        state = self.state
        state.logged_at = {key: at for key, at in state.logged_at.items() if now - at <= DAY}
        for name, at in self.dropped.notes():
            if now - at > UNDROP_WITHIN:
                del self.dropped[name]

    def put(self, name: str, schema: TableSchema | None, at: int, logged: bool = True) -> TableSchema | None:
        """Returns what the table was."""
        key, old = self._key(name), self._stored(name)
        if logged and not is_temporary(name):
            self.state.logged_at[key] = at
        elif not logged and schema and old:  # a listing does not tell of parents
            schema = schema._replace(parents=old.parents)
        if schema is None:
            self.state.mentioned.discard(name)
        if schema is None and key not in self.first_catalog.names:
            self.known.pop(key, None)
        else:
            self.known[key] = schema
            self.put_schema(_schema_of(name), True, at)
        if old != schema:
            self.changed.add(short_name(name))
            self._earlier.note(key, at, old)
        return old

    def names(self) -> set[str]:
        """Of all tables whose columns are known."""
        listed = (name for key, name in self.first_catalog.names.items() if key not in self.known)
        return {name for _, (name, _) in self.known.notes()}.union(listed)

    def children(self, name: str) -> list[TableSchema]:
        """Its partitions, and the tables that inherit from it."""
        notes = sorted(self.known.notes()) if name in self.state.with_children else ()
        return [child for key, (_, parents) in notes if name in parents and (child := self.known[key])]

    def inside(self, container: str) -> list[str]:
        """The tables of a schema or database."""
        prefix, appeared = container.lower() + ".", self.first_catalog.appeared
        self._miss(prefix)
        there = {name for name in self.names() if appeared.get(name, 0) <= self.now or self.is_logged(name)}
        return sorted(name for name in there | self.state.mentioned if name.lower().startswith(prefix))

    def changed_at(self, at: int) -> dict[str, tuple[TableSchema | None, TableSchema | None]]:
        """What each table was before this time and is now, where they differ."""
        pairs = ((self.find_then(key, at - 1)[0], self._stored(key)) for key in self._earlier)
        return {either.name: (old, new) for old, new in pairs if old != new and (either := old or new)}

    def find_then(self, name: str, at: int) -> tuple[TableSchema | None, int | None]:
        """What the table was at a time within this replay, and when it next changed."""
        key, self.now = self._key(name), at
        if key not in self._earlier:
            key = self._key(self.name(name))
        schema, until = self._earlier.then(key, at) or (self.find(name), None)
        if not schema:
            self._miss(name)
        return schema, until
