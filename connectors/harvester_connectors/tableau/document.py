"""A Tableau file's XML, read with no entities and within bounds."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from harvester.errors import HarvesterError
from harvester_connectors.dashboards.contents import file_bytes, zipped_bytes

_MOST_MARKS = 3_000_000  # tags and attributes. Real files have about 45,000 in a megabyte.
_MOST_NAMES = 20_000  # of tags and attributes, which the parser keeps. Real files have a few hundred.
_CROWDED = re.compile(rb"<(?:[^<=]*+=){50000}")  # the parser reads all of a tag before it tells of any
_DEEPEST = 300  # each joined table nests one deeper
# A feature's elements are there twice: `true` for programs that know the feature, and `false` for older ones.
_FEATURE = re.compile(r"(?:_\.fcp\.\w+\.true\.\.\.)+")
_REMEDY = "Save it again from Tableau."


def read_document(path: Path) -> Element:
    content = _packaged(path) if path.suffix.lower().endswith("x") else file_bytes(path)
    if content.count(b"<") + content.count(b"=") > _MOST_MARKS:
        raise HarvesterError(f"{path} is over the limit of {_MOST_MARKS:,} tags and attributes.", "Split it.")
    crowded = HarvesterError(f"{path} has far more attributes than Tableau writes.", _REMEDY)
    if _CROWDED.search(content):
        raise crowded
    names: dict[str, str] = {}
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(intern=names), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > _DEEPEST:
            raise HarvesterError(f"{path} is nested more than {_DEEPEST} deep.", _REMEDY)
        if len(names) > _MOST_NAMES:
            raise crowded
        builder.start(_FEATURE.sub("", tag) if tag[0] == "_" else tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse(*_: object) -> None:
        raise HarvesterError(
            f"{path} has a DOCTYPE, which may declare XML entities. Tableau writes none.", _REMEDY
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two are of its encoding
        raise HarvesterError(
            f"{path} is damaged XML, at line {parser.CurrentLineNumber}.", _REMEDY
        ) from error
    root = builder.close()
    if root.tag not in ("workbook", "datasource"):
        raise HarvesterError(f"{path} is neither a Tableau workbook nor a data source.", _REMEDY)
    return root


def _packaged(path: Path) -> bytes:
    ending = path.suffix.lower()[:-1]
    members = zipped_bytes(path, lambda name: name.lower().endswith(ending) and "__MACOSX/" not in name)
    if not members:
        raise HarvesterError(f"{path} holds no {ending} file.", _REMEDY)
    return members[min(members, key=lambda name: name.count("/"))]
