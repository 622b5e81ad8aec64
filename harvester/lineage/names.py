"""Completes the names in a statement from its session, and names the places that loads and unloads use."""

import re
from collections.abc import Container, Iterator

from msgspec.structs import replace

from harvester.dialects import Rules
from harvester.lineage.fields import column_and_field
from harvester.lineage.model import Context, Effect, Read, Schemas, Signature, TableSchema, Write
from harvester.lineage.parsing.tokens import Name
from harvester.lineage.reasons import Unresolved
from harvester.masking.literals import is_masked
from harvester.names import (
    as_location,
    ends_alike,
    join,
    last_part,
    other_routine_named,
    routines_named,
    split,
    starred_location,
    variable_table,
)

_DECORATOR = re.compile(r"(?<=.)(\$\w+|@-?\d+(--?\d*)?)$")
_NUMBERED = re.compile(r"_\d+$")
_MOST_PARENTS = 16  # synonyms can form a loop

# Snowflake's setting is kept like a variable, with a column for each entry.
SEARCH_PATH = variable_table("session search_path")

_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")
_CONTAINER_FIRST = re.compile(r"(abfss?|wasbs?)://", re.IGNORECASE)  # container@account is no credential


def is_other_name(table: TableSchema | None) -> bool:
    """Whether it is a partition or a synonym."""
    return bool(table and table.parents and table.parents[0].role != "child")


class Names:
    def __init__(self, rules: Rules, context: Context, schemas: Schemas) -> None:
        self.rules = rules
        self._context = context
        self._schemas = schemas
        self._fallback_schema = rules.fallback_schema
        self._found: dict[str, TableSchema | None] = {}
        self._in_part: set[str] = set()  # tables that were reached through a partition

    def find(self, name: str) -> TableSchema | None:
        if name not in self._found:
            self._found[name] = self._schemas.find(name)
        return self._found[name]

    def lookup(self, name: str) -> TableSchema:
        """The schema of a full name. That of an unknown table has no columns, and is not complete."""
        return self.find(name) or TableSchema(name, (), complete=False)

    def existing(self, name: Name) -> TableSchema:
        """The table that a name reads or adds to."""
        table = self.own(name)
        if self.rules.quoted_tables_differ and name[-1][1] and not self.find(table.name):
            # A session can be told to ignore the case of quoted names.
            table = self.find(self.own([*name[:-1], (name[-1][0], False)]).name) or table
        return self.behind(table)

    def behind(self, named: TableSchema) -> TableSchema:
        """The table of which this is a partition or a synonym, or else itself."""
        table, in_part = named, False
        for _ in range(_MOST_PARENTS):
            if not is_other_name(table):
                break
            in_part |= table.parents[0].role == "partition"
            table = self.lookup(table.parents[0].name)
        if in_part:
            self._in_part.add(table.name)
        if table is named or not named.columns:
            return table
        if not table.columns:
            return named._replace(name=table.name, parents=())
        # An attached partition has the same columns, but in an order of its own.
        places = {column.name: place for place, column in enumerate(named.columns)}
        return table._replace(
            columns=tuple(sorted(table.columns, key=lambda c: places.get(c.name, len(places))))
        )

    def with_parents(self, effect: Effect) -> Effect:
        """A write to a partition replaces only a part, and a read of a child reads its parents' values."""
        if isinstance(effect, Write) and effect.table in self._in_part:
            return replace(effect, replaces=False, overwrites=())
        if isinstance(effect, Read) and any(table and table.parents for table in self._found.values()):
            children = {table.name: table for table in self._found.values() if table and table.parents}
            inherited = {
                (parent.name, column)
                for table, column in effect.columns
                if table in children
                for parent in self._ancestors(children[table])
                if column is None or column_and_field(column)[0] in dict(parent.columns)
            }
            return replace(effect, columns=effect.columns | inherited)
        return effect

    def _ancestors(self, child: TableSchema) -> list[TableSchema]:
        found = [child]
        for table in found:
            found += [new for parent in table.parents if (new := self.lookup(parent.name)) not in found]
        return found[1:]

    def own(self, name: Name) -> TableSchema:
        """What DDL means by a name, be it that of a partition or a synonym."""
        if path := self.path(name):
            return TableSchema(path, (), complete=False)
        parts = self.spell(name)
        if len(parts) == 2 and self.is_temporary(name):
            if found := self.find(f"{self.rules.temp_schema}.{join(parts[1:])}"):
                return found
        elif len(parts) == 2 and parts[0] == self.rules.own_schema_alias:
            return self.own(name[1:])
        if len(parts) > 1 or parts[0].startswith(("#", "@")):
            return self.lookup(self._complete(parts))
        for candidate in self._candidates(parts[0]):
            if found := self.find(candidate):
                return found
        hinted = [hint for hint in self._context.hints if last_part(hint).lower() == parts[0].lower()]
        if len(hinted) == 1:
            return self.lookup(hinted[0])
        if self.rules.system_prefix and parts[0].startswith(self.rules.system_prefix):
            return self.lookup(self._complete(["pg_catalog", parts[0]]))
        return self.lookup(self._complete(parts))

    def path(self, name: Name) -> str | None:
        """The location that a name such as delta.`s3://lake/silver` stands for."""
        is_path = len(name) == 2 and name[0][0].lower() in self.rules.file_formats and "/" in name[1][0]
        return location(name[1][0]) if is_path else None

    def queried(self, name: Name) -> TableSchema:
        """The table that a FROM names. Unlike a target, it may be in the dialect's fallback schema."""
        table = self.existing(name)
        if len(name) > 1 or not self._fallback_schema:
            return table
        chosen = self.find(SEARCH_PATH)
        if not chosen and (self.find(table.name) or table.name in self._context.hints):
            return table
        for entry in [column.name for column in chosen.columns] if chosen else ["$PUBLIC"]:
            schema = [self._fallback_schema] if entry == "$PUBLIC" else split(entry)
            full = table.name if entry == "$CURRENT" else self._complete([*schema, *self.spell(name)])
            if found := self.find(full):
                return found
        return table

    def new(self, name: Name, temporary: bool = False) -> TableSchema:
        """The table that a CREATE makes, with the spelling of any that it replaces."""
        if self.path(name):
            return self.existing(name)
        parts = self.spell(name)
        if temporary and self.rules.temp_schema and len(parts) == 1 and not parts[0].startswith("#"):
            return self.lookup(f"{self.rules.temp_schema}.{join(parts)}")
        return self.lookup(self._complete(parts))

    def routines(self, name: Name, kinds: Container[str]) -> list[Signature]:
        """The overloads of the routine that a name means. Either may lack the other's qualifiers."""
        found = self.find(routines_named(join([name[-1][0]])))
        if not found:
            return []
        context, written = self._context, [part.lower() for part, _ in name if part]
        database = [context.database] if context.database and self.has_database_level() else []
        homes = [split(context.routine)[:-1]] if context.routine else []  # its package, or its schema
        homes += [[*database, *split(schema)][-2:] for schema in self._search_path()]
        homes += [[*database, self._fallback_schema]] if self._fallback_schema else []
        if len(written) > 1 or not self._search_path():
            homes += [[context.database] if context.database else [], []]
        for home in homes:
            wanted = [*map(str.lower, home), *written]
            fits = [
                s for s in found.routines if s.kind in kinds and ends_alike(wanted, split(s.name.lower()))
            ]
            longest = max((len(split(s.name)) for s in fits), default=0)
            fits = [s for s in fits if len(split(s.name)) == longest]
            if len({signature.name for signature in fits}) == 1:
                return fits
        self.find(other_routine_named(join([name[-1][0]])))
        return []

    def routine(self, name: Name) -> str:
        """The full name of a routine that is made, or is not known."""
        return self._complete(self.spell(name))

    def enter_schema_of(self, table: str) -> None:
        *qualifiers, _ = split(table)
        self._fallback_schema = None
        if qualifiers:
            database = qualifiers[-2] if len(qualifiers) > 1 else self._context.database
            self._context = self._context._replace(database=database, search_path=(qualifiers[-1],))

    def call_self(self, table: TableSchema) -> None:
        """From here on, the name SELF stands for a table that the statement makes."""
        self._found[self._complete(self.spell([("self", False)]))] = self._found[table.name] = table

    def is_temporary(self, name: Name) -> bool:
        """Whether the name alone makes a table temporary."""
        schema = self.rules.temp_schema
        if name[-1][0].startswith("#") and not name[-1][0].startswith("##"):
            return True
        return len(name) == 2 and schema is not None and name[0][0].lower() == split(schema.lower())[0]

    def beside(self, table: str, name: Name) -> str:
        """A new name for a table, whose missing parts are those of the old."""
        parts = self.spell(name)
        return self.lookup(join(split(table)[: -len(parts)] + parts)).name

    def schema(self, name: Name) -> str:
        parts = self.spell(name)
        if len(parts) == 1 and self._context.database and self.has_database_level():
            parts.insert(0, self._context.database)
        return join(parts)

    def stage(self, name: Name) -> str:
        return "@" + self._complete(self.spell(name))

    def spell(self, name: Name) -> list[str]:
        parts = [self.rules.spell(text, quoted) for text, quoted in name]
        if self.rules.decorators:
            parts[-1] = _DECORATOR.sub("", parts[-1])
        return parts

    def is_partition(self, name: Name) -> bool:
        return self.rules.decorators and "$" in name[-1][0]

    def has_database_level(self) -> bool:
        return self.rules.has_schemas or bool(self._context.search_path)

    def _search_path(self) -> list[str]:
        path = [entry for entry in self._context.search_path if entry and not entry.startswith("$")]
        if not path and self._context.database and self.rules.default_schema:
            return [self.rules.default_schema]
        return path

    def _candidates(self, bare: str) -> Iterator[str]:
        if self.rules.temp_schema:
            yield f"{self.rules.temp_schema}.{join([bare])}"
        for schema in self._search_path():
            yield self._complete([*split(schema), bare])
        yield self._complete([bare])

    def _complete(self, parts: list[str]) -> str:
        rules, database = self.rules, self._context.database
        if parts[-1].startswith("#"):
            return join(parts[-1:])
        if len(parts) == 1:
            if parts[0].startswith("@"):
                return variable_table(parts[0])
            path = [s for s in self._search_path() if s.lower() not in ("pg_temp", "pg_catalog")]
            if not path:
                return join([database, *parts] if database and not rules.has_schemas else parts)
            parts = [*split(path[0]), *parts]
        if len(parts) == 2:
            schema = _NUMBERED.sub("", parts[0]).lower() if rules.numbered_temp_schemas else parts[0].lower()
            if rules.temp_schema and schema == split(rules.temp_schema.lower())[0] != "temp":
                return f"{rules.temp_schema}.{join(parts[1:])}"
            if database and schema not in rules.shared_schemas and self.has_database_level():
                parts = [database, *parts]
        elif not parts[-2]:
            parts = [*parts[:-2], rules.entry_schema or "", parts[-1]]
        return join(parts)


def qualifiers_of(table: str) -> list[str]:
    """What may stand before a column of a stored table: `db.raw.orders`, `raw.orders` and `orders`."""
    parts = split(table)
    return [".".join(parts[start:]) for start in range(len(parts))]


def location(url: str) -> str:
    """A URL or path without its secrets, and with `*` for the parts that change from run to run."""
    if not url or is_masked(url):
        raise Unresolved("dynamic_sql", "a location is not in the stored text")
    if not _CONTAINER_FIRST.match(url):
        url = _CREDENTIALS.sub("", url)
    url = re.split(r"[?#]", url.strip(), maxsplit=1)[0]
    scheme, separator, rest = starred_location(url).partition("://")
    return f"{scheme.lower()}://{rest}" if separator else as_location(scheme)
