"""The model of a `.pbix`. It is kept in the tables of a SQLite file."""

import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harvester.errors import HarvesterError
from harvester_connectors.dashboards.contents import LARGEST_FILE, opened_member
from harvester_connectors.files.decoding import reporting_damage
from harvester_connectors.powerbi import backups
from harvester_connectors.powerbi.documents import MOST_PARTS, Json

_AS_TEMPLATE = "In Power BI, export it as a template (.pbit) or save it as a project (.pbip)."
_PARTITIONS: dict[object, str] = {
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
        if backups.MEMBER not in archive.namelist():
            return None
        opened_member(path, archive, archive.getinfo(backups.MEMBER)).close()
    if not find_spec("xpress9"):
        remedy = f"Run `pip install 'lineage-harvester[powerbi]'`, or do without it. {_AS_TEMPLATE}"
        raise HarvesterError(f"The model in {path} needs the extra `powerbi`.", remedy)
    try:
        done = subprocess.run([sys.executable, "-P", backups.__file__, path], capture_output=True, check=True)
        with closing(sqlite3.connect(":memory:")) as db:
            db.deserialize(done.stdout)
            return _model(db)
    except (subprocess.CalledProcessError, ValueError, KeyError, sqlite3.Error) as error:
        cause = f"The model in {path} is damaged, too large or from before 2018."
        raise HarvesterError(cause, _AS_TEMPLATE) from error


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
