"""TMDL, read into the shape that a `.bim` file has."""

import re
from collections.abc import Iterable
from textwrap import dedent

from harvester.errors import HarvesterError
from harvester_connectors.powerbi.documents import MOST_PARTS, Json, parts

_NAME = r"'(?:[^']|'')*+'"
_LINE = re.compile(rf"(?:ref\s+)?([A-Za-z]\w*+)\s*+(?::(.*)|({_NAME}|[^=']*+)\s*+(?:=(.*))?)")
_PROPERTY = re.compile(r"\w+:|///|is[A-Z]\w*$|(?:annotation|kpi|source|\w+Property|\w+Definition)\b")
_QUALIFIED = re.compile(rf"({_NAME}|[^.]*)\.(.*)")
_FENCE = "```"


def read_tmdl(files: Iterable[tuple[str, str]]) -> Json:
    """`damaged` lists the files and lines that could not be read."""
    model: Json = {}
    damaged = [{"name": name, "line": line} for name, text in files if (line := _read(name, text, model))]
    tables: dict[str, Json] = {}
    for table in parts(model, "tables") + parts(model, "models", "tables"):  # one may be in several files
        whole = tables.setdefault(table.get("name", ""), {})
        whole |= {k: parts(whole, k) + v if isinstance(v, list) else v for k, v in table.items()}
    for relationship in parts(model, "relationships"):
        for end in ("from", "to"):
            if found := _QUALIFIED.fullmatch(str(relationship.get(f"{end}Column"))):
                relationship[f"{end}Table"], relationship[f"{end}Column"] = map(_unquoted, found.groups())
    return model | {"tables": [table for table in tables.values() if len(table) > 1], "damaged": damaged}


def _read(name: str, text: str, model: Json) -> int | None:
    """Gives the number of the first line that is not TMDL."""
    if text.count("\n") > MOST_PARTS:
        raise HarvesterError(f"{name} is over the limit of {MOST_PARTS:,} lines.", "Split it.")
    lines = text.replace("\r\n", "\n").split("\n")
    widths = [len(line[: len(line) - len(line.lstrip())].expandtabs(4)) for line in lines]
    indents = {width for width, line in zip(widths, lines, strict=True) if width and line.strip()}
    unit = 4 if "\n\t" in text else min({4, *indents})
    stack, at, first_bad = [(-1, model)], 0, None
    while at < len(lines):
        line, width = lines[at].strip(), widths[at]
        at += 1
        if not line or line.startswith("//"):
            continue
        if not (found := _LINE.fullmatch(line)):
            first_bad = first_bad or at
            continue
        while stack[-1][0] >= width:
            stack.pop()
        (key, value, named, expression), parent = found.groups(), stack[-1][1]
        if value is not None:
            parent[key] = value.strip() if key in ("fromColumn", "toColumn") else _value(key, value.strip())
            continue
        own: Json = {"name": _unquoted(named.strip())} if named else {}
        if expression is not None:
            start, expression = at, expression.strip()
            at = _end(lines, widths, at, expression, width, unit if named else 0)
            body = lines[start:at]
            if expression == _FENCE:
                first_bad = first_bad or (start if at == len(lines) else None)
                expression, at = "", at + 1
            own["expression"] = f"{expression}\n{dedent(chr(10).join(body))}".strip()
        if named:
            plural = "hierarchies" if key == "hierarchy" else f"{key}s"
            if not isinstance(parent.get(plural), list):
                parent[plural] = []
            parent[plural].append(own)
        else:
            parent[key] = own
        stack.append((width, own))
    return first_bad


def _end(lines: list[str], widths: list[int], at: int, start: str, width: int, unit: int) -> int:
    """Where an expression ends. It is deeper than its object's properties, which are one `unit` in."""
    for end in range(at, len(lines)):
        line = lines[end].strip()
        if start == _FENCE:
            if line == _FENCE:
                return end
        elif (
            line and widths[end] <= width + unit and (widths[end] <= width or start or _PROPERTY.match(line))
        ):
            return end
    return len(lines)


def _value(key: str, value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] == '"':
        return value[1:-1].replace('""', '"')
    return value if key == "sourceColumn" else _unquoted(value)


def _unquoted(name: str) -> str:
    return name[1:-1].replace("''", "'") if re.fullmatch(_NAME, name) else name
