"""A first catalog is newer than the log before it. The logged ALTERs say what its tables were like then."""

import re
from collections.abc import Iterable, Mapping

from harvester.lineage.model import AlterColumn, Column, Context, TableSchema
from harvester.lineage.resolve import resolve
from harvester.replay.catalog import Catalog, FirstCatalog
from harvester.replay.columns import altered, spelling
from harvester.replay.events import Shape
from harvester.scripts.verbs import verb_of

# Its success does not show that it changed anything.
_IF_NEEDED = re.compile(r"\b(?:add|drop|column)\s+if\b", re.IGNORECASE)


def rewound(
    first_catalog: FirstCatalog, listed_at: Mapping[str, int], alters: Iterable[tuple[Shape, list[int]]]
) -> dict[str, TableSchema]:
    """The tables that were different before these shapes ran, at these times."""
    catalog = Catalog(first_catalog, {}, shards=False)
    found: dict[str, list[tuple[int, AlterColumn]]] = {}
    for shape, times in alters:
        for change in _changes(shape, catalog.settled(shape.context), catalog):
            table = catalog.name(change.table)
            if table in listed_at:
                found.setdefault(table, []).extend((at, change) for at in times if at < listed_at[table])
    tables = {}
    for table, changes in sorted(found.items()):
        listed = first_catalog.listed(table)
        earlier = _before(listed, [change for _, change in sorted(changes, key=lambda entry: entry[0])])
        if earlier and dict(earlier.columns).keys() != dict(listed.columns).keys():
            tables[table] = earlier
    return tables


def _changes(shape: Shape, context: Context, catalog: Catalog) -> list[AlterColumn]:
    return [
        effect
        for part in shape.parts
        if verb_of(part.sql) == "alter" and not part.conditional and not _IF_NEEDED.search(part.sql)
        for effect in resolve(part.sql, context, catalog)
        if isinstance(effect, AlterColumn) and effect.action != "retype"
    ]


def _before(schema: TableSchema, changes: list[AlterColumn]) -> TableSchema | None:
    """None if the catalog does not show these changes: a file may be older than its harvest."""
    for change in reversed(changes):
        names = dict(schema.columns)
        column, to = spelling(schema, change.column), spelling(schema, change.to or "")
        if change.action == "add" and column in names:
            schema = altered(schema, AlterColumn(schema.name, "drop", column))
        elif change.action == "rename" and to in names and column not in names:
            schema = altered(schema, AlterColumn(schema.name, "rename", to, column))
        elif change.action == "drop" and column not in names:
            # Nothing says where it stood, so no statement may rely on the order.
            schema = TableSchema(schema.name, (*schema.columns, Column(column)), complete=False)
        else:
            return None
    return schema
