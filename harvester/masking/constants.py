"""Which constants count as part of the logic, and which lists of them are one constant."""

from collections.abc import Iterator
from dataclasses import replace

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking.skeleton import GENERATED
from harvester.masking.stream import (
    STRING,
    Item,
    Statement,
    Stream,
    is_literal,
    is_name,
)
from harvester.scripts.lexer import DATE_PARTS, TYPES
from harvester.scripts.script import BATCH_STARTS

_BEFORE_SET = words("; BEGIN THEN ELSE DO LOOP AS END )") | {""}
_ENDS_COMPUTING = BATCH_STARTS - {"ELSE", "END"} | words("OPTIONS IS BEGIN RAISE")


def _columns_in(stream: Stream, start: int, end: int, lexicon: Lexicon) -> Iterator[str]:
    """The names in an expression that may be columns or variables."""
    keys = stream.keys
    for index in range(start, end):
        key = keys[index]
        if not is_name(key):
            continue
        before, after = keys[index - 1], keys[index + 1]
        if after in ("(", "=>") or after[:1] == STRING or before in ("AS", "::", "COLLATE"):
            continue
        if is_literal(before) or before in (")", "END") or (key[0] == "$" and lexicon.dollar_parameters):
            continue  # an alias, a unit or a parameter
        if key in TYPES and (before in TYPES or before in ("WITH", "AT", "<")):
            continue
        if key in DATE_PARTS and (keys[index - 2] == "EXTRACT" or _in_date_function(keys, start, index)):
            continue
        yield key


def _in_date_function(keys: list[str], start: int, index: int) -> bool:
    calls = (keys[place] for place in range(max(start, index - 30), index) if keys[place + 1] == "(")
    return any("DATE" in call or "TIME" in call for call in calls)


def computed_constants(stream: Stream, statement: Statement, lexicon: Lexicon) -> Iterator[int]:
    """Those of what a routine returns or assigns, if that is computed from a variable and holds no query."""
    keys, at = stream.keys, statement.start
    while (at := at + 1) < statement.end:
        before = keys[at - 1]
        is_function = (before, keys[at]) == ("AS", "(") and statement.kind in ("FUNCTION", "MACRO")
        if not (is_function or before in ("RETURN", ":=") or _follows_set(keys, at)):
            continue
        start = at
        while at < statement.end and keys[at] not in _ENDS_COMPUTING:
            at += 1
        reads = any(_columns_in(stream, start, at, lexicon)) or any(key[:1] == "$" for key in keys[start:at])
        if reads and keys[at] != "SELECT":
            yield from (index for index in range(start, at) if is_literal(keys[index]))


def _follows_set(keys: list[str], at: int) -> bool:
    """Whether a value starts here that SET gives to a variable, and not to a column."""
    earlier, verb, name, sign = keys[at - 4], keys[at - 3], keys[at - 2], keys[at - 1]
    return (verb, sign) == ("SET", "=") and (earlier in _BEFORE_SET or name.startswith(("@", "NEW.")))


def counted_constants(stream: Stream, statement: Statement, lexicon: Lexicon, in_routine: bool) -> set[int]:
    """The constants of the written expressions that also read another table's column."""
    keys = stream.keys
    lexicon = replace(lexicon, dollar_parameters=False) if in_routine else lexicon  # `$1` is then a variable
    names = [("".join(keys[table.start : table.end]), table) for table in statement.tables]
    own = {name for name, table in names if table.written and GENERATED not in name}
    if (names or not in_routine) and all(table.written or name in own for name, table in names):
        return set()
    qualifiers = {
        alias
        for name, table in names
        if table.written
        for alias in (name, name.rpartition(".")[2], keys[table.end + (keys[table.end] == "AS")])
    }
    counted: set[int] = set()
    named: dict[str, list[int]] = {}  # `1.1 AS rate`, for a later `amount * rate`
    for item in statement.items:
        if _reads_another_table(stream, item, qualifiers, lexicon):
            counted.update(item.constants)
        elif not item.assigns and is_name(keys[item.end - 1]):
            named.setdefault(keys[item.end - 1], []).extend(item.constants)
    if named:
        counted.update(_used_in_arithmetic(keys, statement, named))
    return counted


def _reads_another_table(stream: Stream, item: Item, own: set[str], lexicon: Lexicon) -> bool:
    keys, start = stream.keys, item.start
    if keys[start + 1] == "=" and (item.assigns or lexicon.assigned_aliases):
        start += 2
    columns = _columns_in(stream, start, item.end, lexicon)
    if not item.assigns:
        return any(columns) or "COUNT" in keys[start : item.end]
    return any(column != keys[item.start] and column.rpartition(".")[0] not in own for column in columns)


def _used_in_arithmetic(keys: list[str], statement: Statement, named: dict[str, list[int]]) -> Iterator[int]:
    """Named constants that are later combined with a column, outside any filter."""
    filtering = False
    for index in range(statement.start + 1, statement.end - 1):
        key = keys[index]
        if key in ("SELECT", "SET", "WHERE", "ON", "HAVING", "QUALIFY"):
            filtering = key not in ("SELECT", "SET")
        elif key in ("*", "/", "+", "-", "||") and not filtering:
            sides = [keys[index - 1].rpartition(".")[2], keys[index + 1].rpartition(".")[2]]
            for name, other in (sides, sides[::-1]):
                if name in named and (is_name(other) or other in ("(", ")")):
                    yield from named.pop(name)


def repeats(stream: Stream, statement: Statement, counted: set[int], lexicon: Lexicon) -> Iterator[range]:
    """The tokens that only make a list of constants, or VALUES, longer."""
    keys = stream.keys

    def constant(start: int, end: int) -> bool:
        return (
            counted.isdisjoint(range(start, end))
            and "SELECT" not in keys[start:end]
            and not any(_columns_in(stream, start, end, lexicon))
        )

    for start, end in statement.lists:
        if constant(start, end):
            yield range(_first_comma(keys, start, end), end)
    kept = None  # the end of a row of constants that stands for those after it
    for start, end in statement.rows:
        follows = kept == start - 2 and keys[start - 1] == ","
        if not (follows or keys[end + 1] == ",") or not constant(start, end):
            continue
        if follows:
            yield range(start - 1, end + 1)
        kept = end


def _first_comma(keys: list[str], start: int, end: int) -> int:
    depth = 0
    for index in range(start + 1, end):
        depth += (keys[index] in "([{") - (keys[index] in ")]}")
        if not depth and keys[index] == ",":
            return index
    return end
