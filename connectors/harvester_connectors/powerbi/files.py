"""Which files hold a project's model and reports: those of folders, or the members of a zip."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harvester.errors import HarvesterError
from harvester.records import Field, Node, Notice, Problem, Project
from harvester_connectors.dashboards.contents import LARGEST_FILE, file_bytes, zipped_bytes
from harvester_connectors.files.decoding import MEGABYTE
from harvester_connectors.powerbi import MODELS, REPORT
from harvester_connectors.powerbi.dax import Catalog
from harvester_connectors.powerbi.documents import Json, decoded, parsed, part, parts, text
from harvester_connectors.powerbi.m_syntax import shared_queries
from harvester_connectors.powerbi.model import Model, without_unused_calendars
from harvester_connectors.powerbi.pbix import stored_model
from harvester_connectors.powerbi.reports import REPORT_FILE, Report
from harvester_connectors.powerbi.sources import setting
from harvester_connectors.powerbi.tmdl import read_tmdl

_POINTER = "definition.pbir"
_MEMBERS = ("DataModelSchema", "DataMashup", "Connections")
_MODEL_FILE = re.compile(r"(?!cultures/|perspectives/|TMDLScripts/).*\.tmdl")
_SAVE_AGAIN = "Save it again in Power BI."


def home_of(path: Path) -> Path:
    """The model that a `.pbip` file or a report's folder belongs with, or else the report."""
    path = path.resolve()
    with suppress(HarvesterError, OSError, ValueError):  # reading it will say what is wrong
        if path.suffix.lower() == ".pbip":
            report = path.parent / text(_document(path), "artifacts", "report", "path").replace("\\", "/")
            path = report.resolve() if report.suffix.lower() == REPORT and report.is_dir() else path
        if path.suffix.lower() == REPORT:
            relative = text(_document(path / _POINTER), "datasetReference", "byPath", "path")
            model = (path / relative.replace("\\", "/")).resolve()
            if model.parent == path.parent and model.suffix.lower() in MODELS and model.is_dir():
                return model
    return path


def read_project(path: Path) -> Iterator[Project | Notice]:
    suffix, name = path.suffix.lower(), path.stem
    reports: dict[str, dict[str, bytes]] = {}
    model, published = None, ""
    if suffix == ".pbip":
        raise HarvesterError(f"{path} names no report folder that is there.", "Copy the whole project.")
    if suffix in (".pbit", ".pbix"):
        model, reports[name], published = _zipped(path)
    elif suffix == REPORT:
        reports[name] = _files(path, REPORT_FILE)
        published = _model_named(part(_document(path / _POINTER), "datasetReference"))
    else:
        model = _model(path)
        if suffix in MODELS:
            beside = (one for one in sorted(path.parent.iterdir()) if one.suffix.lower() == REPORT)
            reports = {one.stem: _files(one, REPORT_FILE) for one in beside if home_of(one) == path}
        elif name.lower() in ("model", "definition"):  # the tools' default, which tells none from another
            name = path.parent.name
    nodes: list[Node] = []
    if model is None:
        catalog, faults = Catalog({}, project=published or "a model that the report does not name"), []
        name = f"{name} (report)"  # it often has its model's name
    else:
        reader = Model(model)
        nodes, catalog = reader.nodes(), reader.catalog
        faults = [f"{text(one, 'name')} from line {one.get('line')}" for one in parts(model, "damaged")]
        for file in dict.fromkeys(text(one, "name") for one in parts(model, "damaged")):
            unread = Field("", problem=Problem(f"a part of {file} is not TMDL"))
            nodes.append(Node(file, "file", conditions=(unread,)))
    for own, files in reports.items():
        report = Report(files, catalog, () if model is None else ("Report" if own == name else own,))
        nodes += report.nodes()
        faults += (f"{own}/{file}" for file in report.damaged)
    yield Project("powerbi", name, without_unused_calendars(nodes))
    if faults:
        shown = ", ".join(faults[:5]) + (f" and {len(faults) - 5} more" if faults[5:] else "")
        yield Notice(f"Parts of the project {name} cannot be read: {shown}.", _SAVE_AGAIN)


def _document(path: Path) -> Json:
    if not path.is_file():
        raise HarvesterError(f"{path} is missing.", "Copy the whole project.")
    return parsed(file_bytes(path), path)


def _files(folder: Path, wanted: re.Pattern[str]) -> dict[str, bytes]:
    found, left = {}, LARGEST_FILE
    for path in sorted(Path(at, name) for at, _, names in os.walk(folder) for name in names):
        name = path.relative_to(folder).as_posix()
        if wanted.fullmatch(name) and path.is_file():
            found[name] = file_bytes(path)
            if (left := left - len(found[name])) < 0:
                limit = f"the limit of {LARGEST_FILE // MEGABYTE} MB for a model or a report"
                raise HarvesterError(f"{folder} is over {limit}.", "Split it.")
    return found


def _model(path: Path) -> Json:
    if path.suffix.lower() in MODELS:
        path = path / "definition" if (path / "definition").is_dir() else path / "model.bim"
    if path.suffix.lower() == ".bim":
        return _model_in(_document(path), path)
    files = _files(path, _MODEL_FILE) if path.is_dir() else {path.name: file_bytes(path)}
    model = read_tmdl((name, decoded(content)) for name, content in files.items())
    if not model["tables"] and (model["damaged"] or not files):
        raise HarvesterError(f"{path} has no table in TMDL that can be read.", _SAVE_AGAIN)
    return model


def _model_in(document: Json, path: Path) -> Json:
    if not isinstance(model := document.get("model"), dict):
        raise HarvesterError(f"{path} holds no tabular model.", _SAVE_AGAIN)
    return model | {"damaged": []}


def _zipped(path: Path) -> tuple[Json | None, dict[str, bytes], str]:
    """Its model, its report's files, and the name of the published model that it uses if it has none."""
    members = zipped_bytes(path, lambda name: name in _MEMBERS or bool(REPORT_FILE.fullmatch(name)))
    schema, mashup, connections = (members.pop(name, b"") for name in _MEMBERS)
    model = _model_in(parsed(schema, path), path) if schema else stored_model(path)
    if model is None and not members:
        raise HarvesterError(f"{path} holds neither a model nor a report.", _SAVE_AGAIN)
    if model is not None and mashup:  # older files keep their queries in a zip, after its length
        package = io.BytesIO(mashup[8 : 8 + int.from_bytes(mashup[4:8], "little")])
        for section in zipped_bytes(path, "Formulas/Section1.m".__eq__, package).values():
            queries = shared_queries(decoded(section)).items()
            model["shared"] = [{"name": name, "expression": query} for name, query in queries]
    live = (
        text(parsed(connections, path), "Connections", "ConnectionString")
        if connections and not model
        else ""
    )
    return model, {name.removeprefix("Report/"): members[name] for name in members}, _catalog_in(live)


def _model_named(reference: object) -> str:
    by_path = text(reference, "byPath", "path").replace("\\", "/")
    return Path(by_path).stem or _catalog_in(text(reference, "byConnection", "connectionString"))


def _catalog_in(connection_string: str) -> str:
    return setting(connection_string, "initial catalog") or ""
