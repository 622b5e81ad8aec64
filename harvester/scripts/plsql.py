"""What only PL/SQL writes: subscripts in parentheses, attributes, and the packages that come with Oracle."""

import re
from collections.abc import Container
from typing import NamedTuple

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.clauses import NO_TOKEN, closers, cut, replaced
from harvester.scripts.lexer import tokens

_ATTRIBUTES = words("FOUND NOTFOUND ROWCOUNT ISOPEN BULK_ROWCOUNT BULK_EXCEPTIONS")
_METHODS = words("COUNT FIRST LAST NEXT PRIOR EXISTS LIMIT EXTEND DELETE TRIM")
_SUPPLIED = re.compile(r"(?:sys\.)?(?:dbms_|utl_|owa_)\w+|ht[pf]|raise_application_error", re.I)
_RUNS_SQL = re.compile(
    r"\.(?:execute|execute_and_fetch|exec_ddl_statement|run_job|run_task|submit|create_job)\b"
    r"|dbms_(?:datapump|redefinition)",
    re.I,
)
_FILLS_ARGUMENT = re.compile(r"dbms_lob\.(?:append|write|writeappend|copy)\b", re.I)
_DIRECTIVE = re.compile(r"\$(?:if|elsif)\b[^;]*?\$then\b|\$error\b[^;]*?\$end\b|\$(?:else|end)\b", re.I)
_TIMING = r"(?:(?:before|after)\s+(?:statement|each\s+row)|instead\s+of\s+each\s+row)"


class Call(NamedTuple):
    start: int
    end: int
    name: str  # in upper case
    arguments: str


def without_directives(text: str) -> str:
    """Both branches of $IF are read."""
    return _DIRECTIVE.sub("", text) if "$" in text else text


def compound_trigger(text: str) -> str:
    """Its sections, as the blocks of one block."""
    text = re.sub(rf"(?i)\bend\s+{_TIMING}", "END", re.sub(r"(?i)^compound\s+trigger", "DECLARE", text))
    first, *others = re.split(rf"(?i)\b{_TIMING}\s+is\b", text)
    return " DECLARE ".join([f"{first} BEGIN", *others])


def plain(sql: str, collections: Container[str], lexicon: Lexicon) -> str:
    """An element stands for its collection, and what Oracle itself knows holds no table's data."""
    found = [*tokens(sql, lexicon), *[NO_TOKEN] * 3]
    closing, keys = closers(found), [token.key for token in found]

    def past(at: int) -> int:
        while keys[at + 1] == "(" and at + 1 in closing:
            at = closing[at + 1]
        return at

    changes, target = [], cut(sql, lexicon, (":=",))[1] == ":="
    for at, token in enumerate(found[:-3]):
        key, last, shown = token.key, past(at), None
        if keys[at - 1] in (".", "%") or (keys[at - 1] == "INTO" and keys[at - 2] in ("INSERT", "ALL")):
            continue
        if keys[at + 1] == "%" and keys[at + 2] in _ATTRIBUTES:
            last, shown = past(at + 2), "NULL"
            last += 2 * (keys[last + 1] == ".")
        elif key == "$" and keys[at + 1] == "$":
            last, shown = at + 2, "NULL"
        elif key == "TABLE" and keys[at + 1] == "(" and last == at + 3 and keys[at + 2] in collections:
            name = found[at + 2].text
            shown = f"(SELECT :{name} AS column_value)" if "COLUMN_VALUE" in keys else f"(SELECT {name}.*)"
        elif key in collections or (at == 0 and target):
            path, last = [token.text], past(at)
            while keys[last + 1] == "." and found[last + 2].kind:
                end = past(last + 2)
                is_subscript = keys[end + 1] in (".", ":=") or keys[last + 2] in _METHODS
                path, last = [*path, found[last + 2].text], end if is_subscript else last + 2
            if path[-1].upper() in _METHODS and len(path) > 1 and keys[last + 1] != ":=":
                shown = "NULL"
            elif "(" in keys[at:last]:  # as a target, it keeps its other elements
                shown = ".".join(path) + "[]" * (at == 0 and target)
        elif (
            keys[at + 1] == "."
            and keys[at + 3] not in ("(", ".")
            and (at or keys[3])
            and _SUPPLIED.fullmatch(key)
        ):
            last, shown = at + 2, "NULL"
        if shown:
            changes.append((token.start, found[last].end or len(sql), shown))
    return replaced(sql, changes)


def is_idle(procedure: str) -> bool:
    """Whether it is one of Oracle's own, and runs no SQL of the caller's."""
    return bool(_SUPPLIED.fullmatch(procedure.rpartition(".")[0] or procedure)) and not _RUNS_SQL.search(
        procedure
    )


def fills_first_argument(procedure: str) -> bool:
    return _FILLS_ARGUMENT.search(procedure) is not None


def first_call(sql: str, names: Container[str], lexicon: Lexicon) -> Call | None:
    found = [*tokens(sql, lexicon), NO_TOKEN]
    for at, token in enumerate(found[:-1]):
        if (
            token.key in names
            and found[at - 1].key not in (".", ":")
            and found[at + 1].key not in (".", "=>")
        ):
            last = found[closers(found).get(at + 1, at)]
            return Call(token.start, last.end, token.key, sql[token.end : last.end].strip()[1:-1])
    return None
