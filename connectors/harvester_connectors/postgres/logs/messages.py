"""What a client sent in one message: its statements, and what they do to the transaction."""

import re
from dataclasses import dataclass

_QUOTED = re.compile(
    r"""\b[eE]'(?:[^'\\]|\\.|'')*+'|'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|\Z)|(\$\w{0,63}\$).*?(?:\1|\Z)""",
    re.DOTALL,
)
CONTROL = re.compile(
    r"\s*+(?:(?P<opens>begin\b|start\s+transaction|(?:commit|end|rollback|abort)(?:\s+\w+)?\s+and\s+chain)"
    r"|(?:commit|end|abort|rollback(?!(?:\s+\w+)?\s+to\b)|prepare\s+transaction)\b)",
    re.IGNORECASE,
)
_BEGIN = re.compile(r"\s*+(?:begin|start)\b", re.IGNORECASE)
_STATEMENT = re.compile(r"(?:\bbegin\s+atomic\b.*?(?:;\s*end\b|\Z)|[^;])+", re.IGNORECASE | re.DOTALL)
_NAMED = re.compile(r'"([\w.]+)"|\b(?:column|function) ([\w.]+)')


def statements(text: str) -> list[tuple[str, str]]:
    """Each as it was written, and with blanks for its strings and comments."""
    if text[:1] not in "-/" and ";" not in text.rstrip("; \n"):
        return [(text, text)]
    return [(text[found.start() : found.end()], found[0]) for found in _split(text)]


def _split(text: str) -> list[re.Match[str]]:
    blanked = _QUOTED.sub(lambda quoted: " " * len(quoted[0]), text)
    return [found for found in _STATEMENT.finditer(blanked) if not found[0].isspace()]


def in_transaction_after(parts: list[tuple[str, str]], before: bool) -> bool:
    for _, statement in reversed(parts):
        if control := CONTROL.match(statement):
            return control["opens"] is not None
    return before


@dataclass(frozen=True, slots=True)
class Failure:
    """What the log says of where a message failed."""

    error: str
    position: int | None  # of the character at fault, from 1
    transactions: int | None  # how many had ended since the message began


def ended_before(text: str, failure: Failure) -> tuple[str, str]:
    """The start of a failed message whose transactions had ended, and what follows that may have."""
    parts = _split(text)
    ends = [part.end() for part in parts[:-1] if CONTROL.match(part[0]) and not _BEGIN.match(part[0])]
    if not ends or (failure.transactions is None and re.match("syntax error|unterminated", failure.error)):
        return "", ""  # all of a message is parsed before any of it runs
    ends = [0, *ends]
    if failure.transactions is not None:
        first = last = ends[min(failure.transactions, len(ends) - 1)]
    else:
        places = [failure.position - 1] if failure.position else _suspects(text, failure.error)
        first, last = (max(end for end in ends if end <= place) for place in (places[0], places[-1]))
    return text[:first], text[first:last].lstrip(";")


def _suspects(text: str, error: str) -> list[int]:
    """The places at which the text has what the error speaks of, or else its start and its end."""
    names = {(quoted or bare).rpartition(".")[2] for quoted, bare in _NAMED.findall(error)}
    signs = [rf"(?<!\w){re.escape(name)}(?!\w)" for name in names if name]
    signs += [r"(?<!\*)/(?!\*)|%"] * error.startswith("division by zero")
    found = re.finditer("|".join(signs), text, re.IGNORECASE) if signs else ()
    return [sign.start() for sign in found] or [0, len(text)]
