"""The model of a `.pbix`. It is a SQLite file among the data, in a stream that XPress9 compresses."""

import sqlite3
import struct
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import IO, Any

from harvester.errors import HarvesterError
from harvester_connectors.dashboards.contents import LARGEST_FILE, opened_member
from harvester_connectors.files.decoding import MEGABYTE, reporting_damage
from harvester_connectors.powerbi.documents import MOST_PARTS, Json

_SQLITE = b"SQLite format 3\x00"
_HEAD = 102  # bytes that say how the stream is compressed
_LARGEST_BLOCK = 16 * MEGABYTE  # Power BI writes 2 MB
_MOST_SWELLING = 200
_AS_TEMPLATE = "In Power BI, export it as a template (.pbit) or save it as a project (.pbip)."
_PARTITIONS = {
    1: "query",
    2: "calculated",
    3: "none",
    4: "m",
    5: "entity",
    6: "policyRange",
    7: "calculationGroup",
}
_ROW_NUMBER = 3  # a type of column


def stored_model(path: Path) -> Json | None:
    """In the shape that a `.bim` file has. The data streams past, and none of it is kept."""
    with reporting_damage(str(path)), zipfile.ZipFile(path) as archive:
        if "DataModel" not in archive.namelist():
            return None
        try:
            with opened_member(path, archive, archive.getinfo("DataModel")) as stream:
                content = _database(_blocks(stream), LARGEST_FILE + _MOST_SWELLING * path.stat().st_size)
            with closing(sqlite3.connect(":memory:")) as db:
                db.deserialize(content)
                return _model(db)
        except ImportError as error:
            remedy = f"Run: pip install 'lineage-harvester[powerbi]'. Or: {_AS_TEMPLATE}"
            raise HarvesterError(f"The model in {path} needs the extra `powerbi`.", remedy) from error
        except (ValueError, KeyError, struct.error, sqlite3.Error) as error:
            raise HarvesterError(
                f"The model in {path} is damaged, too large or from before 2018.", _AS_TEMPLATE
            ) from error


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    head = stream.read(_HEAD).decode("utf-16-le", "replace")
    if "STREAM_STORAGE_SIGNATURE" in head:
        yield from iter(lambda: stream.read(MEGABYTE), b"")
        return
    from xpress9 import Xpress9

    # With threads it is in two parts. Each thread wrote a run of blocks that is compressed apart.
    each = first_each = first_threads = 0
    if "multithreaded" in head:
        each, first_each, first_threads, _, _ = struct.unpack("<5Q", stream.read(40))
    for thread in count(0 if first_each else first_threads):
        decoder, blocks = Xpress9(), first_each if thread < first_threads else each
        for _ in range(blocks) if blocks else count():
            size, packed = struct.unpack("<2I", stream.read(8))
            if not 0 < min(size, packed) <= max(size, packed) <= _LARGEST_BLOCK:
                raise ValueError
            yield decoder.decompress(stream.read(packed), size)


def _database(blocks: Iterator[bytes], most: int) -> bytes:
    held = bytearray()
    for block in blocks:
        held += block
        start = held.find(_SQLITE)
        del held[: start if start >= 0 else -len(_SQLITE)]
        if start >= 0 and len(held) >= 32:
            page, pages = struct.unpack_from(">16xH10xI", held)
            size = (65536 if page == 1 else page) * pages
            if not 0 < size <= 4 * LARGEST_FILE:
                break
            if len(held) >= size:
                held[18:20] = (
                    b"\x01\x01"  # a file that was written with a log ahead cannot be opened in memory
                )
                return bytes(held[:size])
        if (most := most - len(block)) < 0:
            break
    raise ValueError


def _model(db: sqlite3.Connection) -> Json:
    stored = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE rootpage > 0")}
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_FILE)

    def rows(table: str) -> dict[Any, Json]:
        """By id, with keys such as `tableID`."""
        found, left = {}, LARGEST_FILE
        cursor = db.execute(f"SELECT * FROM [{table}]") if table in stored else None
        keys = [name[:1].lower() + name[1:] for name, *_ in cursor.description] if cursor else []
        for row in cursor or ():
            left -= sum(
                len(value) if isinstance(value, str | bytes) else LARGEST_FILE // MOST_PARTS // 8
                for value in row
            )
            if left < 0:
                raise ValueError
            own = dict(zip(keys, row, strict=True))
            found[own["iD"]] = own
        return found

    def nest(table: str, owners: dict[Any, Json], owner: str, key: str) -> dict[Any, Json]:
        found = rows(table)
        for row in found.values():
            owners.get(row.get(owner), {}).setdefault(key, []).append(row)
        return found

    def name(among: dict[Any, Json], key: Any) -> Any:
        return among.get(key, {}).get("name")

    tables = {key: row for key, row in rows("Table").items() if row.get("systemFlags") != 1}
    sources, expressions = rows("DataSource"), rows("Expression")
    columns = nest("Column", tables, "tableID", "columns")
    for row in columns.values():
        row["name"] = row.get("explicitName") or row.get("inferredName")
        row["type"] = "rowNumber" if row.get("type", row.get("bindingType")) == _ROW_NUMBER else ""
    for row in columns.values():
        row["sortByColumn"] = name(columns, row.get("sortByColumnID"))
    nest("Measure", tables, "tableID", "measures")
    for row in nest(
        "Level", nest("Hierarchy", tables, "tableID", "hierarchies"), "hierarchyID", "levels"
    ).values():
        row["column"] = name(columns, row.get("columnID"))
    for row in nest("Partition", tables, "tableID", "partitions").values():
        row["source"] = {
            "type": _PARTITIONS.get(row.get("type", row.get("bindingType"))),
            **dict.fromkeys(("expression", "query", "entityName"), row.get("queryDefinition")),
            "schemaName": row.get("schemaName"),
            "dataSource": name(sources, row.get("dataSourceID")),
            "expressionSource": name(expressions, row.get("expressionSourceID")),
        }
    nest("RefreshPolicy", tables, "tableID", "refreshPolicy")
    groups = nest("CalculationGroup", tables, "tableID", "calculationGroup")
    nest("CalculationItem", groups, "calculationGroupID", "calculationItems")
    relationships, permissions = rows("Relationship").values(), rows("TablePermission").values()
    for row in relationships:
        for end in ("from", "to"):
            column = columns.get(row.get(f"{end}ColumnID", row.get(f"{end}EndColumnID")), {})
            row |= {f"{end}Table": name(tables, column.get("tableID")), f"{end}Column": column.get("name")}
        row["crossFilteringBehavior"] = "bothDirections" if row.get("crossFilteringBehavior") == 2 else ""
    return {
        "tables": list(tables.values()),
        "dataSources": list(sources.values()),
        "expressions": list(expressions.values()),
        "functions": list(rows("Function").values()),
        "relationships": list(relationships),
        "roles": [
            {"tablePermissions": [row | {"name": name(tables, row.get("tableID"))} for row in permissions]}
        ],
    }
