"""The body of a routine as plain statements, in which each variable goes by its own plain name."""

from typing import Literal, NamedTuple

from harvester.dialects import rules
from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.clauses import bare, enclosed, first_keys, first_names
from harvester.scripts.lexer import Token, tokens
from harvester.scripts.procedural import RESULT, Restater, Returns
from harvester.scripts.script import Part, ScriptWalk, body_lexicon
from harvester.scripts.split import split_body

# The variables that a language sets by itself. None holds a table's data.
_BUILT_IN = words(
    """FOUND SQLERRM SQLSTATE SQLCODE SQLROWCOUNT SQLFOUND SQLNOTFOUND SQLID ACTIVITY_COUNT TG_OP TG_NAME
    TG_WHEN TG_LEVEL TG_RELID TG_RELNAME TG_TABLE_NAME TG_TABLE_SCHEMA TG_NARGS TG_ARGV TG_EVENT TG_TAG
    INSERTING UPDATING DELETING"""
)
_ATTRIBUTES = words("FOUND NOTFOUND ROWCOUNT ISOPEN BULK_ROWCOUNT BULK_EXCEPTIONS")
_BEFORE_OPERAND = words(
    "( , = < > + - * / % || => [ SELECT DISTINCT WHERE AND OR NOT ON WHEN THEN ELSE CASE BY HAVING QUALIFY "
    "BETWEEN LIKE ILIKE RLIKE REGEXP INTERVAL LIMIT OFFSET DIV MOD"
)
_NONE = Token("", "", 0, 0)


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


def read_body(body: Body, dialect: str) -> tuple[Part, ...] | None:
    """None if it is cut off."""
    lexicon, returns = rules(dialect).lexicon, body.returns
    text = body.text.strip().rstrip(";")
    first, second = first_keys(text, lexicon, 2)
    if (first, second) == ("BEGIN", "ATOMIC") and lexicon.do_blocks:
        text, first = text[text.upper().index("ATOMIC") + 6 : text.upper().rfind("END")], "SELECT"
    is_block = first in ("BEGIN", "DECLARE", "<<", "#") or lexicon.scripting == "batches"
    is_block |= lexicon.versioned_comments or (returns.kind == "nothing" and not lexicon.do_blocks)
    found = list(tokens(text, lexicon))
    if found and found[-1].kind == "cut":
        return None
    hides_columns = not is_block and dialect in ("snowflake", "duckdb")
    text = _with_plain_names(text, found, body, lexicon, hides_columns)
    used = {token.key for token in found} & _BUILT_IN - {
        parameter.name.upper() for parameter in body.parameters
    }
    parts = [Part(f"SET ({name}) = NULL") for name in sorted(used)]
    if body.result_variable:
        parts.append(
            Part(f"DECLARE @{RESULT} TABLE ({' int, '.join(first_names(returns.shape[1:-1], lexicon))} int)")
        )
    if not is_block:
        parts += _plain_body(text, lexicon, returns)
    else:
        outputs = first_names(returns.outputs[len("SELECT") :].replace(":", ""), lexicon)
        declared = {parameter.name for parameter in body.parameters}
        parts += [Part(f"SET ({name}) = NULL") for name in outputs if name not in declared]
        parts += split_body(text, body_lexicon(lexicon), returns)
        if declared.intersection(outputs):
            parts += map(Part, Restater(lexicon, returns).result(returns.outputs))
    if body.condition:
        guarded = [Part(part.sql, True, part.guard or "if__0") for part in parts]
        parts = [Part(f"SET (if__0) = {body.condition}"), *guarded]
    return tuple(parts)


def _plain_body(text: str, lexicon: Lexicon, returns: Returns) -> list[Part]:
    """Plain statements of which the last gives the result, or one expression."""
    statements = [sql for sql, _ in ScriptWalk(text, lexicon).statements()] if lexicon.do_blocks else [text]
    if not statements:
        return []
    *others, last = statements
    last = enclosed(last, lexicon) or last if returns.kind == "rows" else last
    verb = first_keys(last, lexicon, 1)[0]
    if returns.kind == "nothing":
        return list(map(Part, statements))
    last = (
        last[len(verb) :].strip()
        if verb == "RETURN"
        else f"({last})"
        if verb in ("VALUES", "TABLE", "FROM")
        else last
    )
    return list(map(Part, [*others, *Restater(lexicon, returns).result(last)]))


def _with_plain_names(
    text: str, found: list[Token], body: Body, lexicon: Lexicon, hides_columns: bool
) -> str:
    """A colon marks a variable that no column can hide."""
    names = {parameter.name.upper() for parameter in body.parameters}
    numbered = [
        p.name
        for p in body.parameters
        if p.mode != "out" or first_keys(text, lexicon, 1)[0] in ("BEGIN", "DECLARE", "<<")
    ]
    routine = bare(body.name.rpartition(".")[2]).upper()
    rows = {"NEW", "OLD", *map(str.upper, body.rows)}
    padded = [_NONE, *found, _NONE, _NONE]
    pieces, done = [], 0
    for before, token, after, third in zip(padded, found, padded[2:], padded[3:], strict=False):
        key, end, shown = token.key, after.end, None
        if token.start < done:
            continue
        if key == "$" and after.text.isdigit() and lexicon.dollar_parameters:
            shown = f":{numbered[int(after.text) - 1]}" if 0 < int(after.text) <= len(numbered) else None
        elif key == ":" and after.key in rows and lexicon.bare_calls:
            shown = after.text
        elif key == routine and after.key == "." and third.key in names and before.key != ".":
            shown, end = f":{third.text}", third.end
        elif after.key == "%" and third.key in _ATTRIBUTES and lexicon.bare_calls:
            shown, end = "NULL", third.end
        elif key and key == body.result_variable.upper():
            shown, end = f"@{RESULT}", token.end
        elif (
            hides_columns
            and key in names
            and (before.key in _BEFORE_OPERAND or before is _NONE)
            and after.key not in ("(", ".", "=>")
        ):
            is_item = before.key in ("SELECT", "DISTINCT") and after.key in (",", "FROM")
            shown, end = f":{token.text}" + f" AS {token.text}" * is_item, token.end
        if shown is not None:
            pieces += text[done : token.start], shown
            done = end
    return "".join(pieces) + text[done:]
