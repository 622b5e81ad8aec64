"""The body of a routine as plain statements, in which each variable goes by its own plain name."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from harvester.dialects import rules
from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.clauses import NO_TOKEN, bare, enclosed, first_keys, first_names, replaced
from harvester.scripts.lexer import KEYWORDS, Token, tokens
from harvester.scripts.procedural import RESULT, Restater, Returns
from harvester.scripts.script import OF_BLOCK, Part, ScriptWalk, body_lexicon, without_options
from harvester.scripts.split import parts_of

MOST_PARTS = 20_000

_STARTS_BLOCK = words("BEGIN DECLARE <<")
_BEFORE_STATEMENT = words("; BEGIN THEN ELSE LOOP")
_BEFORE_OPERAND = words(
    """( , = < > + - * / % || => [ := SELECT DISTINCT WHERE AND OR NOT ON WHEN THEN ELSE CASE BY HAVING
    QUALIFY BETWEEN LIKE ILIKE RLIKE REGEXP INTERVAL LIMIT OFFSET DIV MOD"""
)
_CLAUSES = words(
    "SELECT FROM JOIN WHERE ON BY HAVING SET UPDATE INSERT REPLACE USING VALUES CREATE ALTER DROP"
)
_NAMING_CLAUSES = words("FROM JOIN INSERT REPLACE USING CREATE ALTER DROP")
_NO_CLAUSES = {("INSERT", "("), ("REPLACE", "("), ("SET", "("), ("SET", "ROWS")}
_AT_VARIABLE = re.compile(r"(?<![@\w])@(\w+)")
_DECLARED = re.compile(r"declare\s+(\w+(?:\s*,\s*\w+)*)|set \((\w+)\)", re.I)


class Parameter(NamedTuple):
    name: str  # as the body's variable is named, with no sign or quotes
    mode: Literal["in", "out", "inout"] = "in"
    data_type: str = ""  # in lower case
    optional: bool = False
    variadic: bool = False


class Body(NamedTuple):
    text: str
    name: str = ""  # of the routine, which may qualify a parameter
    parameters: tuple[Parameter, ...] = ()
    returns: Returns = Returns()
    result_variable: str = ""  # T-SQL's RETURNS @t TABLE
    condition: str = ""  # on which a trigger fires
    rows: tuple[str, ...] = ()
    package: str = ""
    is_procedure: bool = False


def new_restater(dialect: str, returns: Returns) -> Restater:
    return Restater(body_lexicon(rules(dialect).lexicon), returns)


def read_body(body: Body, dialect: str, restater: Restater | None = None) -> tuple[Part, ...] | None:
    """None if it is cut off, or too long. `restater` knows what the routine's package declares."""
    lexicon, returns = rules(dialect).lexicon, body.returns
    text = without_options(body.text).strip().rstrip(";")
    first, second = first_keys(text, lexicon, 2)
    if (first, second) == ("BEGIN", "ATOMIC") and lexicon.do_blocks:
        text, first = text[text.upper().index("ATOMIC") + len(second) : text.upper().rfind("END")], ""
    is_block = first in _STARTS_BLOCK or lexicon.scripting == "batches" or lexicon.versioned_comments
    is_block |= not lexicon.do_blocks and (returns.kind == "nothing" or second == ":" or body.is_procedure)
    is_block &= not (lexicon.scripting == "batches" and (first, returns.kind) == ("RETURN", "rows"))
    found = list(tokens(text, lexicon))
    if found and found[-1].kind == "cut":
        return None
    text = replaced(text, _plain_names(found, body, lexicon, is_block))
    if is_block:
        parts = _block(text, body, restater or new_restater(dialect, returns))
    else:
        parts = _plain_body(text, lexicon, returns)
    if parts is None or len(parts) > MOST_PARTS:
        return None
    if rules(dialect).assigns_in_rows:
        parts = _apart_from_session(parts, body)
    if dialect in ("mysql", "redshift") or (dialect in ("snowflake", "duckdb") and not is_block):
        parts = _before_columns(parts, body, lexicon)
    if body.condition:
        guarded = [Part(part.sql, True, part.guard or "if__0") for part in parts]
        parts = [Part(f"SET (if__0) = {body.condition}"), *guarded]
    return tuple(parts)


def _block(text: str, body: Body, restater: Restater) -> list[Part] | None:
    lexicon, returns = restater.lexicon, body.returns
    first = [f"SET ROWS ({p.name}) = DEFAULT" for p in body.parameters if p.data_type.endswith("readonly")]
    for parameter in body.parameters:
        restater.declaration(f"{parameter.name} {parameter.data_type}")
    if body.result_variable:
        first.append(f"SET ROWS ({RESULT}) LIKE {returns.shape} = NULL")
    outputs = first_names(returns.outputs[len("SELECT") :].replace(":", ""), lexicon)
    declared = {parameter.name for parameter in body.parameters}
    first += [sql for name in outputs if name not in declared for sql in restater.declaration(f"{name} int")]
    last = restater.result(returns.outputs) if declared.intersection(outputs) else []
    walk = ScriptWalk(text, lexicon, restater)
    parts = [*map(Part, first), *islice(parts_of(walk, lexicon), MOST_PARTS + 1), *map(Part, last)]
    return None if walk.is_cut_off else parts


def _plain_body(text: str, lexicon: Lexicon, returns: Returns) -> list[Part]:
    """Plain statements of which the last gives the result, or one expression."""
    statements = [sql for sql, _ in ScriptWalk(text, lexicon).statements()] if lexicon.do_blocks else [text]
    if not statements:
        return []
    *others, last = statements
    last = last[len("RETURN") :].strip() if first_keys(last, lexicon, 1) == ["RETURN"] else last
    last = enclosed(last, lexicon) or last if returns.kind == "rows" else last
    verb = first_keys(last, lexicon, 1)[0]
    if returns.kind == "nothing":
        return list(map(Part, statements))
    last = f"({last})" if verb in ("VALUES", "TABLE", "FROM") else last
    return list(map(Part, [*others, *Restater(lexicon, returns).result(last)]))


def _plain_names(
    found: list[Token], body: Body, lexicon: Lexicon, is_block: bool
) -> Iterator[tuple[int, int, str]]:
    """What to write for `$1`, `:NEW` and a qualified name. No column hides a variable after a colon."""
    names = {parameter.name.upper(): parameter for parameter in body.parameters}
    numbered = [parameter.name for parameter in body.parameters if is_block or parameter.mode != "out"]
    padded = [NO_TOKEN, *found, NO_TOKEN, NO_TOKEN, NO_TOKEN]
    labels = {token.key for before, token in pairwise(padded) if before.key == "<<"}
    routine, package = (bare(name.rpartition(".")[2]).upper() for name in (body.name, body.package))
    tables = set(_qualifiers([token.key for token in padded]))
    rows = {"NEW", "OLD", *map(str.upper, body.rows)}
    for at, token in enumerate(found, 1):
        key, before, (after, third, fourth) = token.key, padded[at - 1].key, padded[at + 1 : at + 4]
        if not key or before == ".":
            continue
        if key == "$" and after.text.isdigit() and lexicon.dollar_parameters:
            if 0 < int(after.text[:6]) <= len(numbered):
                yield token.start, after.end, f":{numbered[int(after.text) - 1]}"
        elif key == ":" and after.key in rows and lexicon.bare_calls:
            yield token.start, token.end, ""
        elif key == body.result_variable.upper():
            yield token.start, token.end, f"@{RESULT}"
        elif after.key == "." and key not in tables and before != "INTO":
            is_variable = (key == routine and third.key in names) or key in labels
            is_call = fourth.key == "(" or (fourth.key == ";" and before in _BEFORE_STATEMENT)
            if is_variable and is_block and fourth.key != ".":  # an inner block may have one of its name
                yield token.start, third.end, f":{third.text}{OF_BLOCK}{key}"
            elif is_variable or (key == package and not is_call and fourth.key != "%"):
                yield token.start, after.end, ":" * (fourth.key != ".")
        elif before in ("FROM", "JOIN") and key in names and names[key].data_type.startswith("table"):
            yield token.start, token.end, f"(SELECT {token.text}.*)"


def _qualifiers(keys: list[str]) -> Iterator[str]:
    """What the tables that a text reads go by."""
    for at in [at + 1 for at, key in enumerate(keys) if key in ("FROM", "JOIN", "UPDATE", "USING")]:
        while keys[at + 1] == "." and at + 5 < len(keys):
            at += 2
        alias = keys[at + 1 + (keys[at + 1] == "AS")]
        yield alias if alias.isidentifier() and alias not in KEYWORDS else keys[at]


def _own_variables(parts: list[Part], body: Body) -> set[str]:
    names = {parameter.name.upper() for parameter in body.parameters}
    for found in filter(None, (_DECLARED.match(part.sql) for part in parts)):
        names.update(name.strip().upper() for name in (found[1] or found[2]).split(","))
    return names


def _apart_from_session(parts: list[Part], body: Body) -> list[Part]:
    """MySQL's @total is not the routine's own total, though the resolver drops the sign."""
    both = _own_variables(parts, body) & session_variables(tuple(parts))

    def renamed(found: re.Match[str]) -> str:
        return found[0] + "__at" * (found[1].upper() in both)

    return [part._replace(sql=_AT_VARIABLE.sub(renamed, part.sql)) for part in parts] if both else parts


@lru_cache(maxsize=1024)
def session_variables(parts: tuple[Part, ...]) -> frozenset[str]:
    """Those of a MySQL body that outlive its call."""
    return frozenset(name.upper() for part in parts for name in _AT_VARIABLE.findall(part.sql))


def _before_columns(parts: list[Part], body: Body, lexicon: Lexicon) -> list[Part]:
    """In these dialects, a variable hides a column of its name."""
    names = _own_variables(parts, body)
    marked = {
        sql: replaced(sql, _variables_in(sql, names, lexicon))
        for sql in {part.sql for part in parts}
        if not names.isdisjoint(re.findall(r"\w+", sql.upper()))
    }
    return [part._replace(sql=marked.get(part.sql, part.sql)) for part in parts]


def _variables_in(sql: str, names: set[str], lexicon: Lexicon) -> Iterator[tuple[int, int, str]]:
    found = [NO_TOKEN, *tokens(sql, lexicon), NO_TOKEN]
    clauses = ["CREATE" if found[1].key in ("SET", "DECLARE") else ""]  # the latest, at each depth
    for before, token, after in zip(found, found[1:], found[2:], strict=False):
        key, clause = token.key, clauses[-1]
        if key == "(":
            clauses.append("VALUES" if clause in ("SET", "UPDATE", "SELECT") else clause)
        elif key == ")":
            del clauses[max(len(clauses) - 1, 1) :]
        elif key in _CLAUSES and before.key != "." and (key, after.key) not in _NO_CLAUSES:
            clauses[-1] = "USING" if (key, clause) == ("VALUES", "UPDATE") else key
        elif key == "=" and len(clauses) == 1 and found[1].key == "SET":
            clauses[-1] = "VALUES"
        elif key in names and before.key in _BEFORE_OPERAND and after.key not in ("(", ".", "=>"):
            is_target = clause in ("SET", "UPDATE") and before.key == ","
            is_item = (
                clause == "SELECT"
                and before.key in ("SELECT", "DISTINCT", ",")
                and after.key in (",", "FROM")
            )
            if not is_target and clause not in _NAMING_CLAUSES:
                yield token.start, token.end, f":{token.text}" + f" AS {token.text}" * is_item
