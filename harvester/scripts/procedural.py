"""Procedural statements, said again in the plain SQL that the resolver reads.

All that gives a variable a value becomes one of these, which `lineage/statements/variables.py` reads:

    SET (a, r.field) [LIKE shape] = value or (query)
    SET ROWS (t) [LIKE shape] = value or (query)    adds rows to a table variable
    SET ROWS (t) = DEFAULT                          a table whose columns are the caller's to give
    SET (NEW) = DEFAULT                             the row stays as it is, if its guard lets it be written
    SET (a) = ROWS OF b                             no value, but whatever decides the rows of b

The shape is a table, or a list of names in parentheses. It names the columns by position.
"""

import re
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice, pairwise, takewhile
from typing import ClassVar, Literal, NamedTuple

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts import plsql
from harvester.scripts.clauses import (
    QUERY_STARTS,
    Perhaps,
    bare,
    cut,
    enclosed,
    first_keys,
    first_names,
    is_query,
    items,
    queries_in,
    top_level,
)
from harvester.scripts.lexer import TYPES, tokens
from harvester.scripts.verbs import DML_VERBS, VERBS, verbs_that

RESULT = "return__"  # the variable that holds what a routine returns

TYPE_STARTS = words(":= DEFAULT VARCHAR STRING TEXT NUMBER INT INTEGER BOOLEAN DATE TIMESTAMP FLOAT")
# These move no data, but for the queries that they may hold.
_CONTROL = verbs_that("steers")
_BEFORE_PLACE = words("TEMP TEMPORARY TABLE OUTFILE DUMPFILE")
_IDLE = words("PRAGMA SUBTYPE RESIGNAL MOVE")

_TARGET = r"""(?:[:@]?[\w$#]++|"[^"]*+")(?:\s*+\.\s*+(?:[\w$#]++|"[^"]*+")|\s*+\[[^\]]*+\])*+"""
_ASSIGNMENT = re.compile(rf"({_TARGET})\s*+:?=(?!>)", re.S)
_INTO_TARGETS = re.compile(rf"\s*+(?:strict\s++)?({_TARGET}(?:\s*+,\s*+{_TARGET})*+)", re.I)
_SUBSCRIPT = re.compile(r"\s*\[[^\]]*\]")
_CALL = re.compile(rf"({_TARGET}(?:@[\w.]++)?)\s*+(\(.*\))?", re.S)
_ROW_TYPE = re.compile(r"(\S+?)\s*%\s*rowtype\b", re.I)
_VALUES_RECORD = re.compile(r"\bvalues\s+([\w$#]+)$", re.I)
_CURRENT_OF = re.compile(r"\bwhere\s+current\s+of\s+([@\w$#]+)", re.I)
_HANDLER = re.compile(
    r"""declare\s+(?:continue|exit|undo)\s+handler\s+for
    (?:\s*+,?\s*+(?:not\s+found|sqlstate\s+(?:value\s+)?'[^']*'|[\w.]+)(?=\s*,))*+
    \s*+,?\s*+(?:not\s+found|sqlstate\s+(?:value\s+)?'[^']*'|[\w.]+)""",
    re.I | re.X,
)

# The variables that a language sets by itself. None holds a table's data.
_BUILT_IN = re.compile(
    r"\b(?:sql(?:errm|state|code|rowcount|found|notfound|id)|activity_count|tg_[a-z_]+|found|(?:insert|updat|delet)ing)\b",
    re.I,
)
_FINDS_ROWS = re.compile(
    r"(select\b.*)|set (?:rows )?\([^()]*\)(?: like [^=]+)? = \((select\b.*)\)", re.I | re.S
)
_COLUMN_IS_SET = re.compile(r"\bupdate\s*\([^()]*\)", re.I)  # by the statement that fired a trigger
_CHANGING_CTE = re.compile(r"\bas\s*\(\s*(?:insert|update|delete|merge)\s", re.I)
_SETS_ROW = re.compile(r"update\s+(\S+)((?:\s+\w+)?)\s+set\s+row\s*=\s*([\w$#]+)", re.I)
_APPENDS = re.compile(r"(@\w+)\s*([-+*/])=")
_ASSIGNS = re.compile(
    r"(?:set\s+(?:var(?:iable)?\s+)?|select\s+(?=@))(\([^()]*\)|[@\w]+)(?:\s+like\s[^=]+|\s*\S?)="
    r"|(?:fetch|select)\b.*?\binto\s([@:\w\s,]+)",
    re.I | re.S,
)
_NAME = re.compile(r"[^\W\d]\w*|'")
_MOST_ROUNDS = 4


class Returns(NamedTuple):
    """What a routine gives back."""

    kind: Literal["nothing", "value", "rows", "result_sets", "package", "row_or_none"] = "nothing"
    shape: str = ""
    outputs: str = ""  # the value that a bare RETURN NEXT gives


class _Cursor(NamedTuple):
    query: str
    parameters: list[str]


@dataclass(slots=True)
class Restater:
    """It remembers what was declared, since a cursor's query runs when the cursor is opened."""

    lexicon: Lexicon
    returns: Returns | None = None  # None outside a routine
    shapes: ChainMap[str, str] = field(default_factory=ChainMap)  # of each variable and type; empty if none
    local_routines: ChainMap[str, str] = field(default_factory=ChainMap)  # their texts, by name
    members: list[str] = field(default_factory=list)  # the texts of a package's routines
    _cursors: ChainMap[str, _Cursor] = field(default_factory=ChainMap)
    _collections: set[str] = field(default_factory=set)
    _aliases: dict[str, str] = field(default_factory=dict)  # each of two names for one variable, by the other
    _last_query: str = ""  # which decides FOUND

    def inner(self, returns: Returns) -> "Restater":
        """For a routine that sees what was declared here."""
        shapes, routines, cursors = (
            self.shapes.new_child(),
            self.local_routines.new_child(),
            self._cursors.new_child(),
        )
        return Restater(self.lexicon, returns, shapes, routines, [], cursors, set(self._collections))

    def _plain(self, sql: str) -> str:
        return plsql.plain(sql, self._collections, self.lexicon) if self.lexicon.bare_calls else sql

    def built_ins(self, sql: str) -> list[str]:
        """Sets those that a statement is about to read."""
        settings = []
        for name in (
            dict.fromkeys(_BUILT_IN.findall(sql.upper())) if self.lexicon.scripting == "sections" else ()
        ):
            if name == "FOUND" and self.lexicon.do_blocks and self._last_query:
                settings.append(f"SET (FOUND) = EXISTS ({self._last_query})")
            elif name not in self.shapes and (name != "FOUND" or self.lexicon.do_blocks):
                settings.append(f"SET ({name}) = NULL")
                self.shapes[name] = ""
        if self.lexicon.do_blocks and (found := _FINDS_ROWS.fullmatch(sql)):
            self._last_query = found[1] or found[2]
        elif sql[:6].upper() in DML_VERBS:
            self._last_query = ""
        return settings

    def declaration(self, sql: str) -> list[str]:
        """`name [type] [:= value]`, a cursor or a type."""
        outer = list(top_level(sql, self.lexicon))
        keys = [token.key for token in outer]
        if len(keys) < 2 or keys[1] in ("EXCEPTION", "CONDITION") or keys[0] in _IDLE:
            return [f"SET ({token.text}) = NULL" for token in outer if len(keys) == 1]
        name = outer[keys[0] in ("CURSOR", "TYPE") and "IS" in keys].text
        head, sign, value = cut(sql, self.lexicon, (":=", "=", "DEFAULT", "FOR", "IS"))
        opening = keys.index("(") if "(" in keys[:-1] else None
        listed = "" if opening is None else sql[outer[opening].end : outer[opening + 1].start]
        if "CURSOR" in keys[:4] and keys[0] != "TYPE":
            parameters = items(listed, self.lexicon) if f"({listed})" in head else []
            self._cursors[bare(name).upper()] = _Cursor(value, parameters)
            # A package's cursor may be opened by code that has not seen this text.
            return self._opened(name, "") if self.returns and self.returns.kind == "package" else []
        if keys[0] == "TYPE" and sign == "IS":
            is_record = keys[3:4] == ["RECORD"]
            shape = f"({', '.join(first_names(listed, self.lexicon))})" if is_record else self._shape(value)
            self.shapes[name.upper()] = shape
            return []
        if keys[1] == "ALIAS":
            self._aliases |= {name.upper(): bare(value), bare(value).upper(): name}
            self.shapes[name.upper()] = ""
            return [f"SET ({name}) = {value}"]
        shape = self.shapes[bare(name).upper()] = self._shape(head[len(name) :])
        if TYPES.isdisjoint(keys[1:3]) and "%" not in keys:
            self._collections.add(name.upper())
        if shape and not sign:
            return [f"SET ({name}) LIKE {shape} = NULL"]
        return self.assignment(name, self._plain(value) if sign else "NULL")

    def _shape(self, data_type: str) -> str:
        if row_type := _ROW_TYPE.search(data_type):
            return "" if row_type[1].upper() in self._cursors else row_type[1]
        return next(filter(None, map(self.shapes.get, data_type.upper().split())), "")

    def assignment(self, targets: str, value: str) -> list[str]:
        value = value.strip()
        first, second = first_keys(value, self.lexicon, 2)
        if (first, second) == ("ASYNC", "("):
            return self.assignment(targets, value[len(first) :])
        if first == "(" and (second in DML_VERBS or second in ("EXECUTE", "CALL", "CREATE")):
            return self.assignment(targets, value[1:-1])  # a RESULTSET: the statement runs
        if first == "EXECUTE":
            return [f"{value} INTO {targets}"]
        if first == "CALL":
            return [f"SET ({targets}) = NULL", f"{value} INTO {targets}"]
        if first in ("CREATE", "SHOW", "DESC", "DESCRIBE") or (first in DML_VERBS and second != "("):
            return self._returning(value, f"SET ({targets})")
        names = _SUBSCRIPT.sub("", targets)
        shape = self.shapes.get(bare(names).upper())
        like = f" LIKE {shape}" if shape and is_query(value, self.lexicon) else ""
        sql = self._setting(f"SET ({names}){like}", value)
        others = ((name, self._aliases.get(bare(name).upper())) for name in items(names, self.lexicon))
        copies = [f"SET ({other}) = {name}" for name, other in others if other]
        return [sql if names == targets else Perhaps(sql), *copies]

    def _setting(self, setting: str, value: str) -> str:
        first = first_keys(value, self.lexicon, 1)[0]
        if first == "WITH" and _CHANGING_CTE.search(value):  # which only a statement may hold
            ctes, _, query = cut(value, self.lexicon, ("SELECT",))
            return f"{ctes} {setting} = (SELECT {query})"
        if first in QUERY_STARTS:
            return f"{setting} = ({value})"
        # PL/pgSQL's expression is a SELECT without the word, so it may have a FROM.
        before, word, _ = cut(value, self.lexicon, ("FROM",)) if self.lexicon.do_blocks else ("", "", "")
        is_query = word and not before.upper().endswith("DISTINCT")
        return f"{setting} = (SELECT {value})" if is_query else f"{setting} = {value}"

    def _returning(self, change: str, setting: str) -> list[str]:
        if not cut(change, self.lexicon, ("RETURNING",))[1]:
            return [change]
        return [f"WITH returned AS ({change}) {setting} = (SELECT * FROM returned)"]

    def condition(self, variable: str, condition: str) -> list[str]:
        """In a routine it is kept in a variable, which guards the statements that it chooses."""
        condition = _COLUMN_IS_SET.sub("1 = 1", self._plain(condition))
        if self.returns is None:
            return queries_in(condition, self.lexicon)
        values = [
            value
            for piece in cut(condition, self.lexicon, ("WHEN",))[::2]
            for value in items(piece, self.lexicon)
        ]
        value = f"COALESCE({', '.join(values)})" if len(values) > 1 else "".join(values) or "NULL"
        return [self._setting(f"SET ({variable})", value)]

    def loop(self, keyword: str, header: str, variable: str) -> list[str]:
        """What stands between WHILE or FOR and the loop's body. `variable` takes what decides the rounds."""
        names, word, source = cut(header, self.lexicon, ("IN", "AS"))
        if keyword == "WHILE":
            return self.condition(variable, header)
        if not word or is_query(header, self.lexicon):
            return self.assignment(variable, header)
        self.shapes.setdefault(names.upper(), "")
        source = self._plain(
            source.replace("..", " TO ")
            if cut(source, self.lexicon, (".",))[1] and not is_query(source, self.lexicon)
            else source
        )
        low, to, high = cut(source, self.lexicon, ("TO",))
        if to and first_keys(source, self.lexicon, 1)[0] not in (*QUERY_STARTS, "EXECUTE"):
            bounds = re.sub(r"(?i)^reverse\b", "", low) + ", " + cut(high, self.lexicon, ("BY",))[0]
            counter = "NULL" if self.returns is None else variable
            return [*self.condition(variable, bounds), f"SET ({names}) = {counter}"]
        if keyword == "FOREACH":
            names, source = cut(names, self.lexicon, ("SLICE",))[0], source[len("ARRAY") :]
        source = self._dynamic(source)
        call = _CALL.fullmatch(source)
        opened = self._opened(call[1], call[2] or "") if call else []
        rows = [*opened, *self.assignment(names, call[1] if call and opened else source)]
        if self.returns is None:
            return rows
        return [*rows, f"SET ({variable}) = ROWS OF {cut(names, self.lexicon, ',')[0]}"]

    def _dynamic(self, sql: str) -> str:
        """In PL/pgSQL, EXECUTE never names a prepared statement."""
        is_dynamic = self.lexicon.do_blocks and self.lexicon.scripting == "sections"
        return re.sub(r"(?i)^execute\b(?!\s+immediate)", "EXECUTE IMMEDIATE", sql) if is_dynamic else sql

    def in_block(self, sql: str) -> list[str]:
        """A statement inside BEGIN and END."""
        sql = self._dynamic(self._plain(sql))
        head = next(tokens(sql, self.lexicon), None)
        if head is None:
            return []
        if found := _ASSIGNMENT.match(sql):
            return self.assignment(found[1], sql[found.end() :])
        rest = sql[head.end :].strip()
        if head.key in self._READERS and (restated := self._READERS[head.key](self, rest)) is not None:
            return restated
        if head.key in _CONTROL or head.key in _IDLE or head.key.startswith("SYSTEM$"):
            return queries_in(sql, self.lexicon)
        if self.lexicon.bare_calls and head.key not in VERBS and (call := _CALL.fullmatch(sql)):
            return self._call(call[1], call[2] or "()")
        sql = self._with_records(sql) if head.key in DML_VERBS else sql
        if self.lexicon.scripting != "batches":
            return self._into_variables(sql) if "into" in sql.lower() else [sql]
        if head.key == "UPDATE" and "@" in sql:
            return self._updating_variables(sql)
        sql = _APPENDS.sub(r"\1 = \1 \2 ", sql) if head.key == "SELECT" else sql
        is_shown = self.returns and self.returns.kind == "result_sets" and self._shows_rows(sql)
        return self.result(sql) if is_shown else [sql]

    def _with_records(self, change: str) -> str:
        """A record may stand for a whole row, and a cursor for the row that it is at."""
        if self.lexicon.bare_calls:
            change = _VALUES_RECORD.sub(r"SELECT \1.*", change)
            change = _SETS_ROW.sub(r"INSERT INTO \1 SELECT \3.* FROM \1\2", change, count=1)
        sign = "@" if self.lexicon.scripting == "batches" else ":"
        return _CURRENT_OF.sub(lambda found: f"WHERE {sign}{bare(found[1])} IS NOT NULL", change)

    def _updating_variables(self, sql: str) -> list[str]:
        """T-SQL's UPDATE t SET @a = b, and SET @a = b = c."""
        head, _, rest = cut(sql, self.lexicon, ("SET",))
        listed, word, tail = cut(rest, self.lexicon, ("FROM", "WHERE", "OUTPUT", "OPTION"))
        taken, written = [], []
        for item in items(_APPENDS.sub(r"\1 = \1 \2 ", listed), self.lexicon):
            variable, _, value = cut(item, self.lexicon, ("=",)) if item[0] == "@" else ("", "", item)
            written += [value] * bool(not variable or _ASSIGNMENT.match(value))
            taken += [f"{variable} = {_ASSIGNMENT.sub('', value, 1) if value in written else value}"] * bool(
                variable
            )
        if not taken or word == "OUTPUT":
            return [sql]
        tables = "" if word == "FROM" else f"FROM {head[len('UPDATE') :]}"
        update = [f"{head} SET {', '.join(written)} {word} {tail}"] * bool(written)
        return [f"SELECT {', '.join(taken)} {tables} {word} {tail}", *update]

    def _call(self, procedure: str, arguments: str) -> list[str]:
        if plsql.fills_first_argument(procedure):
            given = [value.rpartition("=>")[2].strip() for value in items(arguments[1:-1], self.lexicon)]
            return self.assignment(given[0], " || ".join(given)) if given else []
        return [] if plsql.is_idle(procedure) else [f"CALL {procedure}{arguments}"]

    def _shows_rows(self, sql: str) -> bool:
        keys = [token.key for token in top_level(sql, self.lexicon)]
        listed = list(takewhile(lambda key: key not in ("FROM", "WHERE", "CASE"), keys))
        assigns = any(key[:1] == "@" and after == "=" for key, after in pairwise(listed))
        return keys[0] in QUERY_STARTS and not assigns and "INTO" not in keys and DML_VERBS.isdisjoint(keys)

    def result(self, value: str) -> list[str]:
        """What gives the routine's result, or adds to it."""
        kind, shape, _ = self.returns or Returns()
        setting = f"SET {'' if kind == 'value' else 'ROWS '}({RESULT})" + (f" LIKE {shape}" if shape else "")
        outer = [token.key for token in top_level(value, self.lexicon)]
        if outer[:1] == ["EXECUTE"] or outer[:1] == ["CALL"]:
            return [*self.assignment("returned__", value), f"{setting} = returned__"]
        if (
            outer
            and outer[0] in (*DML_VERBS, "WITH")
            and outer[1:2] != ["("]
            and not DML_VERBS.isdisjoint(outer)
        ):
            return self._returning(value, setting)
        if kind == "row_or_none":  # a trigger's function, whose NULL keeps the row out
            return ["SET (NEW) = DEFAULT"]
        if kind in ("nothing", "package"):
            return [value] if outer and outer[0] in QUERY_STARTS else queries_in(value, self.lexicon)
        return [self._setting(setting, value)] if value else []

    def _return(self, value: str) -> list[str]:
        first = first_keys(value, self.lexicon, 1)[0]
        after = value[len(first) :].strip()
        if first == "TABLE" and self.returns and (rows := enclosed(after, self.lexicon)):
            return self.result(rows)
        if first in ("QUERY", "NEXT") and self.lexicon.do_blocks:
            return self.result(self._dynamic(after) or (self.returns.outputs if self.returns else ""))
        is_status = self.returns and self.returns.kind == "result_sets"
        return queries_in(value, self.lexicon) if is_status else self.result(value)

    def _pipe(self, rest: str) -> list[str]:
        row = enclosed(rest[len("ROW") :], self.lexicon) or ""
        made = _CALL.fullmatch(row)  # by the constructor of the rows' type
        return self.result(f"SELECT {made[2][1:-1]}" if made and made[2] else row)

    def _open(self, rest: str) -> list[str]:
        name, word, query = cut(rest, self.lexicon, ("FOR",))
        if not word:
            name, _, values = cut(rest, self.lexicon, ("USING",))
            call = _CALL.fullmatch(name)
            return self._opened(call[1], call[2] or "", values) if call else []
        name = name.split()[0]
        is_text = not is_query(query, self.lexicon) and first_keys(query, self.lexicon, 1) != ["EXECUTE"]
        return self.assignment(name, f"EXECUTE IMMEDIATE {query}" if is_text else self._dynamic(query))

    def _opened(self, name: str, arguments: str, values: str = "") -> list[str]:
        cursor = self._cursors.get(bare(name).upper())
        if cursor is None or not cursor.query:
            return []
        settings, query = self.passed(cursor.parameters, arguments[1:-1])[0], self._plain(cursor.query)
        for value in items(enclosed(values, self.lexicon) or values, self.lexicon):
            before, mark, after = query.partition(" ?")
            query = f"{before} :{bare(value)}{after}" if mark else query
        return [*settings, *self.assignment(name, query)]

    def passed(self, parameters: list[str], arguments: str) -> tuple[list[str], dict[str, str]]:
        """What sets the parameters of a cursor or local routine, and the argument of each OUT one."""
        names = [name.upper() for name in first_names(", ".join(parameters), self.lexicon)]
        given = {}
        for name, argument in zip(names, items(arguments, self.lexicon), strict=False):
            named, sign, value = cut(argument, self.lexicon, ("=>", ":="))
            given[named.upper() if sign else name] = value if sign else argument
        settings, outputs = [], {}
        for name, parameter in zip(names, parameters, strict=False):
            default = self.declaration(parameter)
            settings += self.assignment(name, given[name]) if name in given else default
            if name in given and cut(parameter, self.lexicon, ("OUT",))[1]:
                outputs[name] = given[name]
        return settings, outputs

    def _declare(self, rest: str) -> list[str] | None:
        is_special = first_keys(rest, self.lexicon, 2)[1] in ("CURSOR", "CONDITION")
        return self.declaration(rest) if is_special and self.lexicon.scripting != "batches" else None

    def _set(self, rest: str) -> list[str] | None:
        """Where SET assigns in a block, it may assign several times, and to fields."""
        if self.lexicon.scripting == "batches" and first_keys(rest, self.lexicon, 3)[2] == "CURSOR":
            return self.assignment(cut(rest, self.lexicon, ("=",))[0], cut(rest, self.lexicon, ("FOR",))[2])
        if self.lexicon.scripting != "blocks" or self.returns is None:
            return None
        found = [(item, _ASSIGNMENT.match(item)) for item in items(rest, self.lexicon)]
        if not all(match for _, match in found):
            return None
        return [
            sql for item, match in found if match for sql in self.assignment(match[1], item[match.end() :])
        ]

    def _get(self, rest: str) -> list[str] | None:
        _, word, listed = cut(rest, self.lexicon, ("DIAGNOSTICS",))
        return [f"SET ({name}) = NULL" for name in re.findall(r"(\w+)\s*:?=", listed)] if word else None

    def _forall(self, rest: str) -> list[str]:
        bounds, verb, change = cut(rest, self.lexicon, DML_VERBS | {"EXECUTE"})
        counters = [f"SET ({token.text}) = NULL" for token in islice(tokens(bounds, self.lexicon), 1)]
        return counters + self.in_block(f"{verb} {change}")

    def _into_variables(self, sql: str) -> list[str]:
        """In a block, `SELECT … INTO x` fills a variable, and makes no table."""
        outer = list(top_level(sql, self.lexicon))
        keys = [token.key for token in outer]
        verb = next((key for key in keys if key in DML_VERBS or key in ("SELECT", "FETCH")), "")
        returning = next((at for at, key in enumerate(keys) if key in ("RETURNING", "RETURN")), len(keys))
        after = 0 if verb in ("SELECT", "FETCH") else returning
        if "INTO" not in keys[after:] or (self.lexicon.scripting != "sections" and self.returns is None):
            return [sql]
        into = keys.index("INTO", after)
        found = _INTO_TARGETS.match(sql, outer[into].end)
        if not found or (keys[into + 1] in _BEFORE_PLACE and keys[into + 1] not in self.shapes):
            return [sql]
        names, into = found[1], into - 2 * (keys[into - 1] == "COLLECT")
        record = bare(cut(names, self.lexicon, (".", ","))[0]).upper()
        if "." in names and self.lexicon.do_blocks and record not in self.shapes and record != "NEW":
            return [sql]
        if verb == "FETCH":
            shape = self.shapes.get(names.upper())
            return [f"SET ({names}){f' LIKE {shape}' if shape else ''} = {outer[into - 1].text}"]
        return (
            self.assignment(names, sql[: outer[into].start] + sql[found.end() :].lstrip())
            if verb == "SELECT"
            else self._returning(sql[: outer[into].start].rstrip(), f"SET ({names})")
        )

    # Each takes what follows its word, and gives None to leave the statement as it is.
    _READERS: ClassVar[dict[str, Callable[["Restater", str], list[str] | None]]] = {
        "LET": declaration,
        "DECLARE": _declare,
        "SET": _set,
        "GET": _get,
        "OPEN": _open,
        "RETURN": _return,
        "PIPE": _pipe,
        "FORALL": _forall,
        "PERFORM": lambda self, rest: [f"SELECT {rest}"],
        "ASYNC": lambda self, rest: [enclosed(rest, self.lexicon) or rest],
    }


def handler_end(text: str, position: int) -> int | None:
    """Where the statement of a DECLARE … HANDLER FOR … starts."""
    found = _HANDLER.match(text, position)
    return found.end() if found else None


def assigns(sql: str) -> bool:
    return _ASSIGNS.match(sql) is not None


def further_rounds(body: list[str]) -> int:
    """How often a loop's body is read again, so that what one round assigns reaches the next.

    A counter, as in `SET i = i + 1`, brings nothing new.
    """
    used: set[str] = set()
    carried = 0
    for sql in body:
        names = set(_NAME.findall(sql.lower()))
        if found := _ASSIGNS.match(sql):
            assigned = set(_NAME.findall((found[1] or found[2]).lower()))
            carried += bool(assigned & used and names - assigned - {"set"})
        used |= names
    return min(carried, _MOST_ROUNDS)
