"""The entries of pgAudit and auto_explain, which also show the statements inside functions.

Only the statement is taken. Both may give the values of its parameters too.
"""

import html
import json
import re
from contextlib import suppress
from dataclasses import dataclass

AUDIT, PLAN = "a", "p"
_FIELD = r'(?:"(?:[^"]|"")*+"|[^,"]*+)'
_AUDIT = re.compile(
    rf"AUDIT: (?:SESSION|OBJECT),(\d+),(\d+),({_FIELD}),({_FIELD}),{_FIELD},{_FIELD},({_FIELD}),"
)
STARTS = re.compile(r"AUDIT: (?:SESSION|OBJECT),|duration: (\d{1,12}(?:\.\d+)?) ms +plan:\s*")
_QUOTED_TEXT = re.compile(
    r'(?:\{\s*"Query Text"|Query Text(?=: ".*"\nPlan:|: ".*"\nQuery P)): ("(?:[^"\\]|\\.)*+")'
)
_XML_TEXT = re.compile(r"<explain [^>]*>\s*<Query-Text>([^<]*)</Query-Text>")
_TOP_NODE = re.compile(r"^\w[^\n]*?  \(cost=[\d.]+ rows=\d+ width=\d+\)", re.MULTILINE)
_PREPARED = re.compile(r'\s*prepare\s+(?:\w+|"[^"]*")\s*(?:\([^;]*?\)\s*)?as\b\s*', re.IGNORECASE)
_ASSIGNMENT = re.compile(r'\s*(?:\w+|"[^"]*")(?:\.\w+|\[[^\]]*\])*+\s*:?=')
_IS_STATEMENT = re.compile(
    r"(?:[\s(]|--[^\n]*+|/\*.*?\*/)*+"
    r"(?:insert|update|delete|merge|create|explain|declare|copy|refresh|execute|truncate|drop|alter|set|call)\s"
    r"|(?:\s|--[^\n]*+|/\*.*?\*/)*+(?:select|with|values|table)\b",
    re.IGNORECASE | re.DOTALL,
)
# What the server runs for foreign keys, for REFRESH CONCURRENTLY, and to give the definition of a view.
_SERVERS_OWN = re.compile(
    r'(?:SELECT 1 FROM|SELECT fk\.|DELETE FROM|UPDATE) ?(?:ONLY )?".* OPERATOR\(|.*\bpg_temp_\d+\.pg_temp_\d'
    r"|SELECT \* FROM pg_catalog\.pg_rewrite WHERE "
)


@dataclass(slots=True)
class Report:
    witness: str  # AUDIT or PLAN
    text: str | None  # empty if it says nothing new, and None if pgAudit withholds it
    number: str = ""  # pgAudit's, which the statements inside share with the one that ran them
    is_first: bool = True  # of that number
    command: str = ""
    milliseconds: str | None = None
    was_prepared: bool = False  # it ran by EXECUTE, and is shown as its PREPARE


def read_report(message: str, start: re.Match[str]) -> Report | None:
    """`start` is the match of `STARTS`. None if the entry is damaged."""
    report = _plan(message[start.end() :], start[1]) if start[1] else _audit(message)
    if report and report.text:
        if _SERVERS_OWN.match(report.text):
            report.text = ""
        elif report.command != "PREPARE" and (prepared := _PREPARED.match(report.text)):
            report.was_prepared = ";" not in report.text.rstrip("; \n")
            report.text = report.text[prepared.end() :] if report.was_prepared else report.text
    return report


def _audit(message: str) -> Report | None:
    if not (found := _AUDIT.match(message)):
        return None
    number, inner_number, kind, command, text = found.groups()
    report = Report(AUDIT, text, number, inner_number == "1", command)
    if text.startswith('"'):
        report.text = text[1:-1].replace('""', '"')
    elif text == "<not logged>":
        report.text = "" if kind in ("MISC", "ROLE") else None
    # EXECUTE follows the entry of what it ran, and a statement with a password is cut there.
    if text == "<previously logged>" or "<REDACTED>" in text or (kind, command) == ("MISC", "EXECUTE"):
        report.text = ""
    return report


def audit_message(number: object, inner_number: object, kind: str, command: str, text: str) -> str:
    """For a service that has taken pgAudit's message apart."""
    quoted = "<not logged>" if text in ("<not logged>", "[not logged]") else text.replace('"', '""')
    quoted = quoted if quoted in ("<not logged>", "<previously logged>") else f'"{quoted}"'
    return f"AUDIT: SESSION,{number},{inner_number},{kind},{command},,,{quoted},"


def _plan(plan: str, milliseconds: str) -> Report | None:
    """In any of auto_explain's four formats."""
    text = None
    if quoted := _QUOTED_TEXT.match(plan):
        with suppress(ValueError):
            text = json.loads(quoted[1]).encode(errors="replace").decode()
    elif tagged := _XML_TEXT.match(plan):
        text = html.unescape(tagged[1])
    elif plan.startswith("Query Text:") and (nodes := list(_TOP_NODE.finditer(plan, 1))):
        text = plan[len("Query Text: ") : nodes[-1].start() - 1].partition("\nQuery Parameters: $1 = ")[0]
    return None if text is None else Report(PLAN, text, milliseconds=milliseconds)


def as_statement(report: Report) -> str:
    """PL/pgSQL also runs expressions and assignments, which are logged as they are written."""
    text = report.text or ""
    if report.command not in ("", "SELECT") or _IS_STATEMENT.match(text) or ";" in text.rstrip("; \n"):
        return text
    assigned = _ASSIGNMENT.match(text)
    return f"SELECT {text[assigned.end() if assigned else 0 :].strip()}"
