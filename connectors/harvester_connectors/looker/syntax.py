"""LookML's syntax. Unlike the library `lkml`, it reads on after a fault, which then costs only its block."""

import re
from collections.abc import Iterator
from typing import Any

from harvester.errors import HarvesterError

FIELDS = ("dimension", "dimension_group", "measure", "filter", "parameter")
# A later one of these adds to the earlier, also in a refinement. Any other replaces it.
_ADDING = frozenset({"include", "view", "explore", "extends", "filters", "when", "sql_step"}).union(
    ("access_filter", "bind_filters", "allowed_value", "local_dependency")
)
_DEEPEST = 20
_LONGEST_EXTENDED = 1 << 20  # it can double with each `extends`
_BLANK = r"(?:\s++|\#[^\n]*+)*+"
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_KEY = re.compile(rf"{_BLANK}(?:(?P<key>\w++)\s*+:|(?P<close>\}})|,|(?P<other>[^\n]+))?")
_VALUE = re.compile(rf'{_BLANK}({_STRING}|[^\s{{}}\[\],:"\#]++)?{_BLANK}([{{\[])?', re.DOTALL)
_ITEM = re.compile(rf'{_BLANK}(?:,|({_STRING}|[^\s{{}}\[\],:"\#]++){_BLANK}(:)?)', re.DOTALL)
_LIST_END = re.compile(rf"{_BLANK}\]")
_SQL_END = re.compile(
    rf";;|^[ \t]*+(?:{'|'.join(FIELDS)}|view|explore|join): *+\+?\w++ *+\{{|\Z", re.MULTILINE
)


class Block(dict[Any, Any]):
    """Parameters by key, and named blocks by `(key, name)`. A list's items are `(name, value or None)`."""

    name = ""
    fault: str | None = None

    def text(self, key: str) -> str:
        value = self.get(key)
        return value if isinstance(value, str) else ""

    def block(self, key: str) -> "Block":
        value = self.get(key)
        return value if isinstance(value, Block) else Block()

    def blocks(self, key: str) -> list["Block"]:
        return [value for value in self.get(key, ()) if isinstance(value, Block)]

    def pairs(self, key: str) -> list[tuple[str, str | None]]:
        """Of `[a, b: "x"]`, or of `{field: b value: "x"}`."""
        items = self.get(key)
        return [
            (item.text("field") or item.text("to_field"), item.text("value"))
            if isinstance(item, Block)
            else (item, None)
            if isinstance(item, str)
            else item
            for item in (items if isinstance(items, list) else ())
        ]

    def names(self, key: str) -> list[str]:
        return [name for name, _ in self.pairs(key)]

    def named(self, *keys: str) -> Iterator[tuple[str, "Block"]]:
        return ((key[0], value) for key, value in self.items() if isinstance(key, tuple) and key[0] in keys)

    def put(self, key: str, value: Any) -> None:
        if key in _ADDING:
            self.setdefault(key, []).extend(value if isinstance(value, list) else [value])
        elif isinstance(value, Block) and value.name and key != "explore_source":
            self[key, value.name] = value
        else:
            self[key] = value


def merged(earlier: Block, later: Block) -> Block:
    """As `extends` and refinements do it: parameter by parameter."""
    result = Block(earlier)
    result.name, result.fault = later.name or earlier.name, later.fault or earlier.fault
    for one, other in (
        ("sql_table_name", "derived_table"),
        ("sql", "explore_source"),
        ("sql_on", "foreign_key"),
    ):
        if (one in later) != (other in later):
            result.pop(other if one in later else one, None)
    for key, value in later.items():
        old = result.get(key)
        if isinstance(value, Block) and isinstance(old, Block):
            value = merged(old, value)
        elif key in _ADDING and old:
            value = list({id(item): item for item in (*old, *value)}.values())
        elif isinstance(value, str) and isinstance(old, str):
            if "${EXTENDED}" in value and len(value + old) > _LONGEST_EXTENDED:
                raise HarvesterError(f"The `{key}` of {result.name} is extended past 1 MB.", "Shorten it.")
            value = value.replace("${EXTENDED}", old, 1)
        result[key] = value
    return result


def parse(text: str, name: str) -> Block:
    root = Block()
    stack, at, line, counted = [root], 0, 1, 0

    def note_fault() -> None:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, at), at
        for block in stack[:3][-1:]:  # the field, else the view, else the file
            block.fault = block.fault or f"{name}, line {line}, is not LookML"

    while (found := _KEY.match(text, at)) and found.end() > at:
        at, key = found.end(), found["key"]
        if found["close"] and len(stack) > 1:
            stack.pop()
        elif found["other"]:
            note_fault()
        elif key and key.startswith(("sql", "html", "expression")):
            end = _SQL_END.search(text, at)
            assert end
            if end[0] == ";;":
                stack[-1].put(key, text[at : end.start()].strip())
            else:
                stack[-1].put(key, text[at : end.start()].rstrip().removesuffix("}"))
                note_fault()
            at = end.end() if end[0] == ";;" else end.start()
        elif key:
            value, at, is_whole = _value(text, at)
            if isinstance(value, Block) and value.name:
                _realign(stack, key)
            stack[-1].put(key, value)
            stack += [value] * isinstance(value, Block)
            if not is_whole:
                note_fault()
            if len(stack) > _DEEPEST:
                raise HarvesterError(f"{name} is nested past {_DEEPEST} levels.", "Close its braces.")
    if len(stack) > 1:  # it may be cut short
        del stack[2:]
        note_fault()
    return root


def _realign(stack: list[Block], key: str) -> None:
    """A brace too few or too many does not move a view or a field from its level."""
    if key in ("view", "explore"):
        del stack[1:]
    elif key in FIELDS or key == "join":
        stack[1:] = stack[1:2] or stack[0].get("explore" if key == "join" else "view", [])[-1:]
        stack[:] = [block for block in stack if isinstance(block, Block)]


def _value(text: str, at: int) -> tuple[Any, int, bool]:
    found = _VALUE.match(text, at)
    assert found
    word, at = _unquoted(found[1] or ""), found.end()
    if found[2] == "{":
        block = Block()
        block.name = word
        return block, at, True
    if found[2] != "[":
        return word, at, found[1] is not None
    items: list[tuple[str, str | None]] = []
    is_value = False
    while item := _ITEM.match(text, at):
        at = item.end()
        if item[1] and is_value:
            items[-1] = (items[-1][0], _unquoted(item[1]))
        elif item[1]:
            items.append((_unquoted(item[1]), None))
        is_value = bool(item[2])
    end = _LIST_END.match(text, at)
    return items, end.end() if end else at, bool(end)


def _unquoted(word: str) -> str:
    return word[1:].removesuffix('"').replace('\\"', '"') if word.startswith('"') else word
