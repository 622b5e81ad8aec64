"""What a statement is about, found without a parser: for putting a gap on the right table."""

from typing import NamedTuple

from harvester.dialects import rules
from harvester.masking.scan import Scan
from harvester.masking.skeleton import reduce
from harvester.masking.stream import NAME_PART, Stream, TableName, is_literal, is_name, slot_of
from harvester.scripts.verbs import DML_VERBS

Name = tuple[tuple[str, bool], ...]  # each part, and whether it was quoted


class Outline(NamedTuple):
    verb: str  # in upper case. For WITH it is the verb that writes, or else SELECT.
    targets: tuple[Name, ...]  # the tables that it writes, makes, alters or drops
    mentions: tuple[Name, ...]  # those that it reads


def outline(sql: str, dialect: str) -> Outline:
    lexicon = rules(dialect).lexicon
    skeleton, values = reduce(sql, lexicon)
    stream = Stream(skeleton)
    statements = Scan(stream, lexicon).statements
    ctes = _common_tables(stream.keys)
    found: dict[bool, dict[Name, None]] = {True: {}, False: {}}
    for table in (table for statement in statements for table in statement.tables):
        key = stream.keys[table.start]
        if is_name(key) and (table.written or key not in ctes):
            found[table.written][_name(stream, table, values, rules(dialect).quotes_span_dots)] = None
    verb = next((key for key in stream.keys if key not in ("(", ";")), "")
    if verb == "WITH":
        verb = next((key for key in stream.keys if key in DML_VERBS and found[True]), "SELECT")
    return Outline(verb if verb.isalpha() else "", tuple(found[True]), tuple(found[False]))


def _common_tables(keys: list[str]) -> set[str]:
    names, openings = set(), []
    before_list = 0  # the name before the parentheses that just closed
    for index, key in enumerate(keys):
        if key == "(":
            openings.append(index - 1)
        elif key == ")" and openings:
            before_list = openings.pop()
        elif key == "AS" and keys[index + 1] in ("(", "MATERIALIZED", "NOT"):
            name = before_list if keys[index - 1] == ")" else index - 1
            if keys[name - 1] in ("WITH", "RECURSIVE", ","):
                names.add(keys[name])
    return names


def _name(stream: Stream, table: TableName, values: list[str], dots_in_quotes: bool) -> Name:
    texts = stream.texts[table.start : table.end]
    text = "".join(values[slot_of(text)] if is_literal(text) else text for text in texts)
    parts: list[tuple[str, bool]] = []
    for part in NAME_PART.finditer(text):
        if quoted := part[1]:
            inside = quoted[1:-1].replace(quoted[-1] * 2, quoted[-1])
            parts += [(piece, True) for piece in (inside.split(".") if dots_in_quotes else [inside])]
        else:
            parts.append((part[0], False))
    return tuple(parts)
