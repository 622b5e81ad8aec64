"""What a client does with a file before the server sees it: cells, batches, commands and variables."""

import re
from collections.abc import Iterator
from itertools import pairwise

from harvester.dialects.lexicon import Lexicon

_CELL_END = re.compile(r"^-- COMMAND -{5,}[ \t\r]*$", re.M)
_MAGIC = re.compile(r"^-- MAGIC ?", re.M)
_LANGUAGE = re.compile(r"^(?:-- MAGIC[ \t]+)?%([a-z]+)[-\w]*", re.M)
_MAY_WRITE = re.compile(
    r"\bsql\s*\(|\.write(?:Stream|To)?\b|\b(?:saveAsTable|insertInto|DeltaTable)\b|@(?:dlt|dp)\."
)
_UNREAD_CODE = "EXECUTE IMMEDIATE '?'"
_SLASH = re.compile(r"--[^\n]*|'[^'\n]*'|/\*.*?(?:\*/|\Z)|(?P<slash>^[ \t]*/[ \t\r]*$)", re.M | re.S)

_ANY_COMMAND = r"\.[a-z]|!"  # of BTEQ, SQLite and DuckDB; of SnowSQL and Beeline
_SQL_PLUS = r"""@|\$|set\s++(?!transaction\b|role\b|constraints?\b)
    |(?:rem|remark|pro|prompt|spo|spool|whenever|def|define|undef|undefine|col|column|conn|connect|disc
       |disconnect|acc|accept|pau|pause|sho|show|exit|quit|var|variable|print|ttitle|btitle|break|compute
       |clear|host|start|timing|desc|describe|password|exec|execute(?!\s+immediate))(?![\w$\#])"""
_LINE = r"(?:[^\r\n]*-[ \t]*\r?\n)*+[^\r\n]*"  # a hyphen continues it
_COMMAND = re.compile(rf"(?:{_ANY_COMMAND}|source[ \t])[^\r\n]*|add\s+(?:jar|file|archive)s?\s[^;\n]*", re.I)
_ORACLE_COMMAND = re.compile(
    rf"(?:rem|remark|pro|prompt)\b[^\r\n]*|(?:{_SQL_PLUS}|{_ANY_COMMAND}){_LINE}", re.I | re.X
)
_GUARDED = re.compile(r"\.if\s.*?\sthen\s+(?=[a-z])", re.I)
_SQLCMD = re.compile(
    r"^[ \t]*(?::(?:setvar|r|connect|on[ \t]+error|out|error|exit|quit|reset|list|xml)\b|:?!!)[^\r\n]*",
    re.I | re.M,
)

_VALUE = r"""(?P<value>[^\r\n;]*)"""
# How each client sets a variable, and how its scripts use one.
_SETVAR = re.compile(rf"^[ \t]*:setvar[ \t]+(?P<name>\w+)[ \t]+{_VALUE}|\$\((?P<used>\w+)\)", re.I | re.M)
_DEFINE = re.compile(
    rf"^[ \t]*!?def(?:ine)?[ \t]+(?P<name>\w+)[ \t]*=[ \t]*{_VALUE}|&&?\{{?(?P<used>\w+)[.}}]?", re.I | re.M
)
_SET = re.compile(
    r"(?:\A|;|^-- COMMAND -+)(?:\s|--(?! COMMAND -)[^\n]*)*+set\s+(?:hivevar:|hiveconf:)?(?P<name>[\w.]+)\s*="
    r"(?P<value>(?:(?!-- COMMAND -)[^;])*)"
    r"|\$\{(?:hivevar:|hiveconf:|spark:|var:)?(?P<used>[\w.]+)\}",
    re.I | re.M,
)
_LONGEST_VALUE = 4000


def batches(text: str, lexicon: Lexicon) -> Iterator[str]:
    """The stretches of a file that no statement reaches beyond."""
    text = _with_variables(text, lexicon)
    if lexicon.scripting == "batches":
        yield _SQLCMD.sub("", text)
    elif lexicon.bare_calls:
        slashes = [found.span() for found in _SLASH.finditer(text) if found["slash"]]
        yield from (text[start:end] for (_, start), (end, _) in pairwise([(0, 0), *slashes, (len(text), 0)]))
    elif text.startswith("-- Databricks notebook source") or _CELL_END.search(text):
        yield from map(_cell, _CELL_END.split(text))
    else:
        yield text


def _cell(cell: str) -> str:
    """Code in another language is a gap, if it may write."""
    language = _LANGUAGE.search(cell)
    if language is None:
        return cell
    if language[1] == "sql":
        return _MAGIC.sub("", cell[language.end() :])
    return _UNREAD_CODE if language[1] in ("python", "scala", "r") and _MAY_WRITE.search(cell) else ""


def _with_variables(text: str, lexicon: Lexicon) -> str:
    """Only those that the file itself sets."""
    is_spark = lexicon.backslash and lexicon.name_quotes == "`"
    pattern = _SETVAR if lexicon.scripting == "batches" else _SET if is_spark else _DEFINE
    values: dict[str, str] = {}

    def filled(found: re.Match[str]) -> str:
        if found["used"]:
            is_operand = lexicon.bare_calls and found.string[found.start() - 1] in " =<>(,"
            return values.get(
                found["used"].lower(), f":{found['used']}" if is_operand and found[0][-1] != "." else found[0]
            )
        value = pattern.sub(
            lambda inner: filled(inner) if inner["used"] else inner[0], found["value"].strip()
        )
        value += "\n" * ("--" in value)
        if len(value) <= _LONGEST_VALUE:
            values[found["name"].lower()] = (
                value if is_spark else value.strip("\"'" if lexicon.bare_calls else '"')
            )
        return found[0]

    return pattern.sub(filled, text) if "$" in text or "&" in text else text


def command_at(text: str, position: int, lexicon: Lexicon) -> tuple[int, str] | None:
    """The end of a client's command that stands where a statement could start, and any SQL that it runs."""
    found = (_ORACLE_COMMAND if lexicon.bare_calls else _COMMAND).match(text, position)
    if found is None:
        return None
    if guarded := _GUARDED.match(found[0]):
        return position + guarded.end(), ""
    return found.end(), found[0].rstrip("; \t") if found[0][:4].upper() == "EXEC" else ""
