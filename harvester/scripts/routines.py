"""The definition of a routine: its name, its parameters, and its body as plain statements."""

import re
from collections.abc import Container
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from harvester.dialects import rules
from harvester.dialects.base import words
from harvester.scripts.bodies import Body, Parameter, new_restater, read_body
from harvester.scripts.clauses import bare, cut, enclosed, first_names, items, top_level
from harvester.scripts.lexer import MODIFIERS, TYPES, Token, string_value, uncommented
from harvester.scripts.plsql import compound_trigger
from harvester.scripts.procedural import RESULT, Restater, Returns
from harvester.scripts.script import Part

__all__ = ["RESULT", "Definition", "Parameter", "definitions"]

Kind = Literal[
    "procedure", "function", "table_function", "trigger", "rule", "task", "package", "package_body"
]

_MAY_DEFINE = re.compile(
    r"\s*(?:/\*!\d*\s*)?(?:create|alter)\b[^(]{0,200}?(?:\(\)[^(]{0,40}?)?"
    r"\b(?:proc|procedure|function|task|trigger|event|alert|macro|package|rule)\b",
    re.I,
)
_RETURNS = re.compile(r"\breturn\s+(null|new|old)\b", re.I)
_KINDS = words("PROCEDURE PROC FUNCTION MACRO TRIGGER RULE TASK EVENT ALERT PACKAGE")
_MODES = words("IN OUT INOUT OUTPUT VARIADIC NOCOPY")
_CONTINUES_TYPE = words("( [ . % PRECISION VARYING WITH WITHOUT ARRAY")
_EVENTS = words("INSERT UPDATE DELETE TRUNCATE")
# MySQL has no word between a routine's options and its one statement.
_STARTS_BODY = words("BEGIN DECLARE RETURN")
_STARTS_STATEMENT = _STARTS_BODY | words(
    "SELECT WITH INSERT UPDATE DELETE REPLACE SET CALL IF CASE WHILE LOOP REPEAT TRUNCATE DROP CREATE"
)
_SQL_LANGUAGES = words("SQL PLPGSQL")
_NO_RESULT = words("VOID TRIGGER EVENT_TRIGGER")
_SEALED = words("snowflake bigquery redshift databricks spark hive trino")  # their other functions run no SQL


class Definition(NamedTuple):
    name: str  # as written; a package's member is `package.member`
    kind: Kind
    parameters: tuple[Parameter, ...] = ()
    columns: tuple[str, ...] = ()  # of its result, as written; for a trigger, those after UPDATE OF
    body: tuple[Part, ...] | None = ()  # None if it cannot be read
    runs_sql: bool = True  # whether a body that cannot be read can run SQL at all
    temporary: bool = False
    if_absent: bool = False
    package: str = ""
    search_path: tuple[str, ...] = ()
    table: str = ""  # of a trigger or rule, as written
    events: frozenset[str] = frozenset()  # insert, update, delete, truncate
    instead: bool = False
    after: bool = False  # so that what it does to NEW is not written
    rows: tuple[str, ...] = ()  # the names that REFERENCING gives to the changed rows


def definitions(sql: str, dialect: str) -> list[Definition]:
    """What a CREATE or ALTER of a routine defines. Any other statement gives none."""
    if not _MAY_DEFINE.match(sql):
        return []
    return _definitions(sql, dialect)


@lru_cache(maxsize=8192)
def _definitions(sql: str, dialect: str) -> list[Definition]:
    return _Header(uncommented(sql, rules(dialect).lexicon), dialect).definitions()


class _Header:
    """Reads the tokens of a definition that no brackets enclose, up to its body."""

    def __init__(self, sql: str, dialect: str) -> None:
        self._sql, self._dialect, self._lexicon = sql, rules(dialect).name, rules(dialect).lexicon
        self._tokens = [*top_level(sql, self._lexicon), *[Token("", "", len(sql), len(sql))] * 4]
        self._keys = [token.key for token in self._tokens]
        self._last = len(self._keys) - 4
        self._at = 0

    def definitions(self) -> list[Definition]:
        keys = self._keys
        self._at = self._find(_KINDS)
        modifiers, word = keys[1 : self._at], keys[self._at]
        is_known = {"TABLE", "DATA", "METRIC", *MODIFIERS}.issuperset(takewhile("DEFINER".__ne__, modifiers))
        if not word or not is_known or "VIEW" in modifiers or ("TABLE" in modifiers and word != "FUNCTION"):
            return []
        self._at += 1
        if_absent = self._take("IF", "NOT", "EXISTS")
        self._take("IF", "EXISTS")
        if self._tokens[self._at].kind not in ("word", "name"):
            return []
        if word == "PACKAGE":
            return self._package() if keys[0] == "CREATE" and self._lexicon.bare_calls else []
        made = Definition(self._name(), "procedure", if_absent=if_absent)
        made = made._replace(temporary="TEMP" in modifiers or "TEMPORARY" in modifiers)
        if word in ("TRIGGER", "RULE"):
            found = self._trigger(made) if word == "TRIGGER" else self._rule(made)
        elif word in ("TASK", "EVENT", "ALERT"):
            found = self._task(made, word)
        elif keys[0] == "ALTER" and self._lexicon.scripting != "batches":
            return []
        else:
            is_function = word in ("FUNCTION", "MACRO")
            kind: Kind = (
                "table_function" if "TABLE" in modifiers else "function" if is_function else "procedure"
            )
            found = self._routine(made._replace(kind=kind))
        return [found] if found and found.name else []

    def _package(self) -> list[Definition]:
        """Its members, and then itself, whose body sets its variables."""
        kind: Kind = "package_body" if self._take("BODY") else "package"
        name, restater = self._name(), new_restater(self._dialect, Returns("package"))
        start = self._body_start()
        body = Body(f"DECLARE {self._from(start)}", returns=Returns("package"), package=name)
        parts = read_body(body, self._dialect, restater) if start < self._last else None
        members = [_Header(text, self._dialect)._member(name, restater) for text in restater.members]
        return [*filter(None, members), Definition(name, kind, body=parts)]

    def _member(self, package: str, restater: Restater) -> Definition | None:
        self._at = self._find(("PROCEDURE", "FUNCTION")) + 1
        kind: Kind = "function" if self._keys[self._at - 1] == "FUNCTION" else "procedure"
        made = Definition(f"{package}.{self._name()}", kind, package=package)
        return self._routine(made, restater) if self._find(("IS", "AS")) < self._last else None

    def _find(self, keys: Container[str], end: int | None = None) -> int:
        """The place of the next of some words, or else the end."""
        end = self._last if end is None else end
        return next((at for at in range(self._at, end) if self._keys[at] in keys), end)

    def _take(self, *keys: str) -> bool:
        found = tuple(self._keys[self._at : self._at + len(keys)]) == keys
        self._at += len(keys) * found
        return found

    def _name(self) -> str:
        first = last = self._tokens[self._at]
        self._at = min(self._at + 1, self._last)
        while (token := self._tokens[self._at]).kind and token.key not in ("(", ";", ",", "["):
            if "." not in (last.key, token.key) and (
                token.start > last.end or token.key[:1] == "@" or last.kind == "name"
            ):
                break
            last, self._at = token, self._at + 1
        return self._sql[first.start : last.end]

    def _inside(self, opening: int) -> str:
        return self._sql[self._tokens[opening].end : self._tokens[opening + 1].start]

    def _from(self, at: int) -> str:
        return self._sql[self._tokens[at].start :]

    def _body_start(self) -> int:
        """The place of the body's first token."""
        keys, lexicon = self._keys, self._lexicon
        starts = _STARTS_STATEMENT if lexicon.versioned_comments else _STARTS_BODY
        for at in range(self._at, self._last):
            key, before = keys[at], keys[at - 1]
            if lexicon.bare_calls:
                if key in ("IS", "AS"):
                    return at + 1
            elif key == "AS" and before not in ("EXECUTE", "EXEC") and before[:1] != "@":
                return at + 1
            elif key in starts and before != "CHARACTER":
                return at
        return self._last

    def _routine(self, made: Definition, package: Restater | None = None) -> Definition:
        keys, lexicon, first = self._keys, self._lexicon, self._at
        start = self._body_start()
        if keys[first] == "(":
            listed = self._inside(first)
        else:
            end = self._tokens[self._find(("WITH", "FOR"), start - 1)].start
            listed = self._sql[self._tokens[first].start : end] if keys[first][:1] == "@" else ""
        parameters = tuple(self._parameter(item, n) for n, item in enumerate(items(listed, lexicon), 1))
        is_quoted = self._tokens[start].kind == "string"
        end = self._last if is_quoted else start
        made, returns, variable = self._result(made._replace(parameters=parameters), end)
        made = made._replace(search_path=self._search_path(end))
        if keys[start] == "TABLE":  # DuckDB's macro
            made, returns, start = made._replace(kind="table_function"), Returns("rows"), start + 1
        language = self._tokens[min(self._find(("LANGUAGE",), end) + 1, end + 1)]
        named = (
            string_value(language.text, lexicon).strip('"').upper() if "LANGUAGE" in keys[first:end] else ""
        )
        text = string_value(self._tokens[start].text, lexicon) if is_quoted else self._from(start)
        is_foreign = (
            (named or "SQL") not in _SQL_LANGUAGES
            or keys[start] in ("LANGUAGE", "EXTERNAL")
            or start >= self._last
        )
        is_foreign |= (
            text == "?" or "EXTERNAL" in keys[:first] or (is_quoted and lexicon.string_quotes != "'")
        )
        if is_foreign:
            is_sealed = made.kind != "procedure" and (self._dialect in _SEALED or named in ("C", "INTERNAL"))
            is_sealed |= "AGGREGATE" in keys[first:start]  # Oracle's, whose type does the work
            return made._replace(body=None, runs_sql=named in _SQL_LANGUAGES or not is_sealed)
        if (
            "TRIGGER" in keys[first:end]
            and len({word.lower() == "null" for word in _RETURNS.findall(text)}) > 1
        ):
            returns = Returns("row_or_none")
        if lexicon.bare_calls:
            text = f"DECLARE {text}"
        body = Body(
            text,
            made.name,
            parameters,
            returns,
            variable,
            package=made.package,
            is_procedure=made.kind == "procedure",
        )
        parts = read_body(body, self._dialect, package and package.inner(returns))
        return made._replace(body=parts and (*self._typed_result(first, end), *parts))

    def _typed_result(self, start: int, end: int) -> list[Part]:
        """A struct that is returned takes the names of the declared type."""
        for at in range(start, end):
            if self._keys[at] == "RETURNS" and self._keys[at + 2] == "<" and self._keys[at + 1] != "TABLE":
                declared = self._sql[self._tokens[at + 1].start : self._tokens[at + 3].end]
                return [Part(f"DECLARE {RESULT} {declared}")]
        return []

    def _parameter(self, item: str, number: int) -> Parameter:
        declared, sign, _ = cut(item, self._lexicon, ("DEFAULT", "=", ":="))
        outer = list(top_level(item, self._lexicon))
        modes = {token.key for token in outer} & _MODES
        rest = [t for t in outer if t.key not in _MODES and t.key != "AS" and t.start < len(declared)]
        is_unnamed = not rest or (
            self._lexicon.do_blocks
            and self._dialect != "duckdb"
            and (len(rest) == 1 or rest[1].key in _CONTINUES_TYPE)
        )
        typed = list(takewhile(lambda token: token.key != "COMMENT", rest[0 if is_unnamed else 1 :]))
        is_both = "INOUT" in modes or "OUTPUT" in modes or {"IN", "OUT"} <= modes
        is_both |= "OUT" in modes and self._lexicon.scripting == "batches"
        return Parameter(
            f"parameter__{number}" if is_unnamed else bare(rest[0].text),
            "inout" if is_both else "out" if "OUT" in modes else "in",
            item[typed[0].start : typed[-1].end].lower() if typed else "",
            bool(sign),
            "VARIADIC" in modes,
        )

    def _result(self, made: Definition, end: int) -> tuple[Definition, Returns, str]:
        """With the name of the table variable that T-SQL returns."""
        keys, lexicon = self._keys, self._lexicon
        at = self._find(("RETURN",) if lexicon.bare_calls else ("RETURNS",), end)
        at = at + 1 if at < end else self._last
        variable = self._tokens[at].text if keys[at][:1] == "@" else ""
        at += bool(variable)
        is_set = keys[at] in ("TABLE", "SETOF") or "PIPELINED" in keys[self._at : end]
        columns = [parameter.name for parameter in made.parameters if parameter.mode != "in"]
        columns = columns if made.kind == "function" and lexicon.do_blocks else []
        if keys[at] == "TABLE" and keys[at + 1] in ("(", "<"):
            names = first_names(self._inside(at + 1), lexicon)
            columns = [
                n for n in names if n.upper() not in ("PRIMARY", "UNIQUE", "CHECK", "INDEX", "CONSTRAINT")
            ]
        if made.kind == "function" and (is_set or len(columns) > 1):
            made = made._replace(kind="table_function")
        if made.kind == "procedure" and lexicon.scripting == "batches":
            return made, Returns("result_sets"), ""
        if keys[at] in _NO_RESULT or (made.kind == "procedure" and not keys[at]):
            return made, Returns(), ""
        outputs = (
            f"SELECT {', '.join(':' + bare(name) for name in columns)}"
            if columns and lexicon.do_blocks
            else ""
        )
        shape = f"({', '.join(columns)})" if columns else ""
        at += keys[at] == "SETOF"
        if lexicon.do_blocks and not columns and keys[at] not in ("", "RECORD"):
            self._at, before = at, self._at
            is_plain = keys[at] in TYPES or keys[at + 1] in ("(", "[")
            shape = (
                f"({made.name.rpartition('.')[2]})"
                if is_set and is_plain
                else ""
                if is_plain
                else self._name()
            )
            self._at = before
        if not is_set and made.kind != "table_function":
            return made, Returns("value", "" if columns else shape, outputs), ""
        return made._replace(columns=tuple(columns)), Returns("rows", shape, outputs), variable

    def _search_path(self, end: int) -> tuple[str, ...]:
        at, entries = self._find(("SEARCH_PATH",), end) + 1, list[str]()
        while at < end and self._keys[at] in ("=", "TO", ","):
            token = self._tokens[at + 1]
            entries += (
                string_value(token.text, self._lexicon).split(",")
                if token.kind == "string"
                else [token.text if token.kind == "name" else token.text.lower()]
            )
            at += 2
        return tuple(name for entry in entries if (name := entry.strip().strip('"')))

    def _trigger(self, made: Definition) -> Definition | None:
        keys, lexicon, first = self._keys, self._lexicon, self._at
        on = self._find(("ON",))
        if on == self._last or (keys[0] == "ALTER" and lexicon.scripting != "batches"):
            return None
        self._at = on + 1
        table, after = self._name(), self._at
        if lexicon.scripting == "batches":
            start = listed = self._body_start()
        else:
            start, listed = self._find(_STARTS_STATEMENT | {"EXECUTE", "COMPOUND"}), on
        text = compound_trigger(self._from(start)) if keys[start] == "COMPOUND" else self._from(start)
        if keys[start] == "EXECUTE" and keys[start + 1] in ("FUNCTION", "PROCEDURE"):
            self._at = start + 2
            text = f"CALL {self._name()}()"
        self._at = after
        when = self._find(("WHEN",), start)
        rows = range(self._find(("REFERENCING",), start) + 1, self._find(("FOR", "WHEN"), start))
        of = next((at + 2 for at in range(first, on) if keys[at : at + 2] == ["UPDATE", "OF"]), on)
        updated = takewhile(lambda at: keys[at] != "OR", range(of, on))
        made = made._replace(
            kind="trigger",
            table="" if table.upper() in ("DATABASE", "ALL", "SCHEMA") else table,
            events=frozenset(key.lower() for key in keys[first:listed] if key in _EVENTS),
            instead="INSTEAD" in keys[first:listed],
            after="AFTER" in keys[first:listed],
            columns=tuple(self._tokens[at].text for at in updated if keys[at] != ","),
            rows=tuple(
                bare(self._tokens[at].text)
                for at in rows
                if keys[at] not in ("OLD", "NEW", "TABLE", "ROW", "AS")
            ),
        )
        body = Body(text, made.name, condition=self._inside(when + 1) if when < start else "", rows=made.rows)
        return made._replace(body=None if keys[start] in ("", "EXTERNAL") else read_body(body, self._dialect))

    def _rule(self, made: Definition) -> Definition | None:
        keys = self._keys
        if not self._take("AS", "ON"):
            return None
        event, self._at = keys[self._at], self._at + 2
        table, do = self._name(), self._find(("DO",))
        condition = self._sql[self._tokens[self._at].end : self._tokens[do].start] if self._at < do else ""
        text = self._from(do + 1 + (keys[do + 1] in ("ALSO", "INSTEAD")))
        text = "" if text.upper().startswith("NOTHING") else enclosed(text, self._lexicon) or text
        return made._replace(
            kind="rule",
            table=table,
            events=frozenset({event.lower()}),
            instead=keys[do + 1] == "INSTEAD" and not condition,
            body=read_body(Body(text, made.name, condition=condition), self._dialect),
        )

    def _task(self, made: Definition, word: str) -> Definition | None:
        keys = self._keys
        if word == "EVENT" and "SCHEDULE" not in keys[self._at : self._at + 2] and keys[self._at] != "DO":
            return None
        if word == "TASK":
            self._at = self._find(("MODIFY",)) if keys[0] == "ALTER" else self._at
            start = self._body_start()
        else:
            start = self._find(("DO",) if word == "EVENT" else ("THEN", "ACTION")) + 1
        if start >= self._last:
            return None
        token = self._tokens[start]
        text = string_value(token.text, self._lexicon) if token.kind == "string" else self._from(start)
        return made._replace(kind="task", body=None if text == "?" else read_body(Body(text), self._dialect))
