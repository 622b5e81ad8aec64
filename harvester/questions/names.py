"""From a name as someone typed it to a place in the lake."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import translate
from functools import partial
from typing import NamedTuple

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.lineage import fields as paths
from harvester.lineage.data_types import listed_fields, missing
from harvester.names import is_location, join, last_part, plain, split, split_typed
from harvester.questions.dashboards import bi_systems, titled
from harvester.questions.edges import targets_of
from harvester.questions.environments import development_copies
from harvester.questions.places import tags
from harvester.questions.records import Place, TableKey, query_rows
from harvester.questions.walk import walk_upstream
from harvester.sql_files import load_queries

_LISTED = 12
_NEAREST = 5
_MOST_CUTS = 6  # between a table's name and a column's
_SEARCHED_TABLES = 2_000  # for a column like a bare name
_SQL_STEP = re.compile(
    r"""("[^"]*")|\['([^']+)'\]|:|(?<=[^.])\[(?:-?\d+|\*?|(?:safe_)?(?:offset|ordinal)\(\d+\))\]""",
    re.IGNORECASE,
)

_rows = partial(query_rows, __file__, "names.sql")


class _Match(NamedTuple):
    place: Place
    current: bool  # not dropped, nor renamed away


def find(reader: Reader, name: str, system: str | None = None) -> Place:
    """The one table, column or field that ends in a name, in any case. `system:name` picks a system."""
    name, system = _split_system(reader, name.strip(), system)
    if not plain(name):
        raise _unknown(reader, name, system)
    matches, tools, typed = _matches(reader, name, system), bi_systems(reader), name
    if not matches and not is_location(name) and (unquoted := join(split_typed(name))) not in ("", name):
        # Such as [dbo].[orders]. It is tried second, since a declared node's name may hold brackets.
        name, matches = unquoted, _matches(reader, unquoted, system)
    if tools and not any(match.current for match in matches):
        matches += (_Match(place, True) for place in titled(reader, typed) if system in (None, place.system))
    matches = matches or _fields(reader, name, system) or _as_printed(reader, typed, system)
    if not matches:
        raise _unknown(reader, name, system)
    preferences = (
        lambda match: plain(match.place.name) == plain(name),
        lambda match: match.current,
        lambda match: match.place.system not in tools,  # a BI tool's view is often named as its table is
    )
    for preferred in preferences:
        matches = [match for match in matches if preferred(match)] or matches
    places = [match.place for match in matches]
    if len(places) > 1:
        copies = development_copies(reader)
        places = [place for place in places if place.table not in copies] or places
    if len({(place.system, plain(place.name)) for place in places}) == 1:
        # They differ in letter case alone, so the case that was typed decides.
        for end in (last_part(name), join(split(name))):
            places = [place for place in places if place.name.endswith(end)] or places
    if len(places) > 1:
        raise ambiguous(name, places)
    return places[0]


def find_system(reader: Reader, system: str) -> str:
    known = [name for (name,) in _rows(reader, "systems")]
    same = [name for name in known if name.lower() == system.lower()]
    if not same:
        raise HarvesterError(f"The lake has no system {system}.", f"It has: {', '.join(known) or 'none'}.")
    return system if system in same else same[0]


def _split_system(reader: Reader, name: str, system: str | None) -> tuple[str, str | None]:
    if ":" in name:
        # A system's name may hold colons too, and a location's looks like a prefix.
        for (known,) in sorted(_rows(reader, "systems"), key=lambda row: -len(row[0])):
            rest = name[len(known) + 1 :]
            if name.lower().startswith(f"{known.lower()}:") and not rest.startswith("//"):
                return rest, known
    return name, find_system(reader, system) if system else None


def _matches(reader: Reader, name: str, system: str | None) -> list[_Match]:
    tables = _tables(reader, name, system)
    return tables if any(match.current for match in tables) else tables + _columns(reader, name, system)


def _qualifier(name: str) -> str:
    """The table's part of a column's name. It is empty for a bare name, and then any table matches."""
    return join(split(name)[:-1])


def _tables(reader: Reader, name: str, system: str | None) -> list[_Match]:
    rows = _rows(reader, "tables", name=plain(name), system=system)
    return [_Match(Place(found_in, table), current) for found_in, table, current in rows]


def _columns(reader: Reader, name: str, system: str | None) -> list[_Match]:
    return [] if name.endswith(".") else _columns_in(reader, _qualifier(name), plain(last_part(name)), system)


def _as_printed(reader: Reader, name: str, system: str | None) -> list[_Match]:
    """Answers print a column's own name bare, though it may hold dots and quotes."""
    cuts = [dot.start() for dot in re.finditer(r"\.", name)][:_MOST_CUTS]
    return [m for at in cuts for m in _columns_in(reader, name[:at], name[at + 1 :].lower(), system)]


def _columns_in(reader: Reader, table: str, column: str, system: str | None) -> list[_Match]:
    current = {match.place.table: match.current for match in _tables(reader, table, system)}
    return [
        _Match(place, current[place.table] and kept)
        for place, kept in _columns_of(reader, current, f"^{re.escape(column)}$")
        if place.table in current
    ]


def _as_dotted(name: str) -> str:
    """A path as SQL writes it, such as `raw:lines[0]['sku']`."""

    def step(found: re.Match[str]) -> str:
        return found[1] or (f".{paths.path([found[2]]) or ''}" if found[2] else ".")

    return _SQL_STEP.sub(step, name)


def _fields(reader: Reader, name: str, system: str | None) -> list[_Match]:
    """A field that nothing names is taken on trust, if its table is given and its column may hold it."""
    keys = [] if is_location(name) else split_typed(_as_dotted(name))
    guesses = []
    for cut in range(len(keys) - 1, 0, -1):
        field = paths.path(keys[cut:])
        columns = _columns(reader, join(keys[:cut]), system) if field else []
        known = _known_fields(reader, [match.place for match in columns])
        matches = []
        for column, current in columns:
            found = known[column]
            if named := [other for other in sorted(found.named()) if paths.below(field, other) is not None]:
                matches.append(_Match(column._replace(field=named[0][: len(field or "")]), current))
            elif cut > 1 and field and found.may_hold(field):
                guesses.append(_Match(column._replace(field=field), current))
        if matches:
            return matches
    return [guess for guess in guesses if _may_be_copied(reader, guess.place)]


def _may_be_copied(reader: Reader, field: Place) -> bool:
    """A copy has only the fields that its origins may hold."""
    origins = walk_upstream(reader, [field]).ends
    known = _known_fields(reader, {origin.column for origin in origins})
    return not origins or any(not o.field or known[o.column].may_hold(o.field) for o in origins)


@dataclass(slots=True)
class _KnownFields:
    """Of one column."""

    data_type: str | None = None
    written: set[str | None] = dataclasses.field(default_factory=set)
    used: set[str | None] = dataclasses.field(default_factory=set)

    def named(self) -> set[str]:
        return set(filter(None, (*self.written, *self.used, *map(paths.path, listed_fields(self.data_type)))))

    def may_hold(self, field: str) -> bool:
        is_written = not self.written or any(paths.overlap(field, other) for other in self.written)
        return is_written and not missing(self.data_type, field)


def _known_fields(reader: Reader, columns: Collection[Place]) -> dict[Place, _KnownFields]:
    known = {column: _KnownFields() for column in columns}
    names = sorted({column.table_name for column in columns})
    values = {"tables": names, "targets": targets_of(reader, names)} if names else {}
    for system, table, column, how, text in _rows(reader, "fields", **values) if names else ():
        if (found := known.get(Place(system, table, column))) is None:
            continue
        if how == "type":
            found.data_type = text
        else:
            (found.written if how == "written" else found.used).add(paths.without_length(text)[0])
    return known


def taggable_fields(reader: Reader, columns: Collection[Place]) -> list[Place]:
    """The fields of some columns that a tag may be on: a catalog's, and those that a pattern could name."""
    patterns = [split(plain(pattern)) for (pattern,) in _rows(reader, "tag_patterns")]
    by_name = defaultdict(list)
    for column in columns:
        by_name[plain(column.column_name or "")].append(column)
    found = [Place(*row) for row in _rows(reader, "tagged_fields")]
    for keys in patterns:
        for cut in range(2, len(keys)):
            if "*" not in (field := paths.path(keys[cut:]) or "*"):
                found += (column._replace(field=field) for column in by_name.get(keys[cut - 1], ()))
    if endings := {translate(keys[-1]) for keys in patterns if keys[-1] != "*"}:
        fits = re.compile("|".join(endings)).match
        for column, known in _known_fields(reader, columns).items():
            found += (column._replace(field=f) for f in sorted(known.named()) if fits(plain(last_part(f))))
    return list({(place.column, (place.field or "").lower()): place for place in found}.values())


def _all_tables(reader: Reader, system: str | None) -> list[_Match]:
    return _tables(reader, "", system)


def _columns_of(reader: Reader, tables: Iterable[TableKey], pattern: str = "") -> list[tuple[Place, bool]]:
    names = sorted({name for _, name in tables})
    if not names:
        return []
    targets = targets_of(reader, names)
    sql = load_queries(__file__, "names.sql")["columns"].format(
        into=reader.scan("edges", names), out_of=reader.scan("edges", targets)
    )
    rows = reader.db.execute(sql, {"tables": names, "targets": targets, "pattern": pattern}).fetchall()
    return [(Place(system, table, found), current) for system, table, found, current in rows]


def known_tables(reader: Reader) -> list[Place]:
    return [match.place for match in _all_tables(reader, None)]


def known_columns(reader: Reader) -> list[Place]:
    """Every column that a catalog, an edge or a query names."""
    tables = {place.table for place in known_tables(reader)}
    return [place for place, _ in _columns_of(reader, tables) if place.table in tables]


def current_tables(reader: Reader, system: str | None) -> list[Place]:
    return _made_by_then(reader, [match.place for match in _all_tables(reader, system) if match.current])


def current_columns(reader: Reader, tables: Iterable[Place], pattern: str = "") -> list[Place]:
    """Those whose names, in lower case, hold a regular expression."""
    keys = {place.table for place in tables}
    found = _columns_of(reader, keys, pattern)
    columns = [place for place, current in found if current and place.table in keys]
    return _made_by_then(reader, columns)


def _made_by_then(reader: Reader, places: list[Place]) -> list[Place]:
    later = {Place(*row) for row in _rows(reader, "made_later")} if reader.as_of else set()
    return [place for place in places if place not in later] if later else places


def ambiguous(name: str, places: list[Place]) -> HarvesterError:
    several = len({place.system for place in places}) > 1
    names = sorted(f"{place.system}:{place.name}" if several else place.name for place in places)
    more = [f"and {len(names) - _LISTED:,} more"] if len(names) > _LISTED else []
    return HarvesterError(
        f"{name} is ambiguous: it matches {len(names):,} names.",
        "\n  ".join(["Give more of the name:", *names[:_LISTED], *more]),
    )


def _unknown(reader: Reader, name: str, system: str | None) -> HarvesterError:
    table = _qualifier(name)
    tables = [match.place for match in _all_tables(reader, system)]
    named = [match.place for match in _tables(reader, table, system)] if table else []
    # The columns of a misspelt table are worth offering too, and any column where no table was given.
    owners = named or (closest(table, tables) if table else tables[:_SEARCHED_TABLES])
    columns = [place for place, _ in _columns_of(reader, (place.table for place in owners))]
    nearest = _nearest_fields(reader, name, system) or closest(name, [*tables, *columns])
    cause = f"The lake has no table or column {name}{f' in {system}' if system else ''}."
    if nearest:
        return HarvesterError(cause, "\n  ".join(["The nearest are:", *(place.name for place in nearest)]))
    return HarvesterError(cause, "Look for it with: harvester search WORDS")


def _nearest_fields(reader: Reader, name: str, system: str | None) -> list[Place]:
    keys = split(name)
    for cut in range(len(keys) - 1, 1, -1):
        known = _known_fields(reader, [match.place for match in _columns(reader, join(keys[:cut]), system)])
        fields = [column._replace(field=field) for column in known for field in sorted(known[column].named())]
        if fields:
            return closest(name, fields)
    return []


def closest(name: str, places: list[Place]) -> list[Place]:
    wanted = plain(name)
    parts = len(split(wanted))
    by_end = defaultdict(list)
    for place in dict.fromkeys(places):
        by_end[join(split(plain(place.name))[-parts:])].append(place)
    ends = get_close_matches(wanted, by_end, n=_NEAREST, cutoff=0.5)
    return [place for end in ends for place in by_end[end]][:_NEAREST]


def tagged_places(
    reader: Reader, columns: Collection[Place], others: Iterable[Place] = ()
) -> dict[Place, list[str]]:
    """The tags of some columns and of their fields. A field is listed for those that begin with it."""
    found = tags(
        reader,
        {*columns, *others, *taggable_fields(reader, [place for place in columns if place.column_name])},
    )
    fields: dict[Place, paths.ByField[Place]] = defaultdict(paths.ByField)
    for place in found:
        fields[place.column].add(place.field, place)
    own = {}
    for place, names in found.items():
        above = (
            other for other in fields[place.column].near(place.field) if other != place and other.holds(place)
        )
        if left := sorted(set(names).difference(*(found[other] for other in above))):
            own[place] = left
    return own
