"""SQL that a script keeps in a variable, to run it later."""

import re

_TABLE = r"[^\s(),;]+"
_KIND = r"(?:table|view)"
_QUERY = r"[\s(]*(?:select|with|values)\b"
# Its words stay in the template, so it must not be prose that happens to start with a verb.
_WRITE = re.compile(
    rf"""\s*+(?:
        insert \s++ (?:(?:into|overwrite|table)\s++){{0,2}} {_TABLE} \s*+ (?:\([^()]*+\))? {_QUERY}
      | merge \s++ (?:into\s++)? {_TABLE} \s++ (?:(?:as\s++)?\w++\s++)? using \b
      | update \s++ {_TABLE} \s++ (?:(?:as\s++)?\w++\s++)? set \s++ [^\s=]++ \s*+ =
      | delete \s++ from \s++ {_TABLE} (?: [\s;]*+$ | \s++ (?:(?:as\s++)?\w++\s++)? (?:where|using) \b )
      | (?: truncate \s++ table | drop \s++ {_KIND} (?:\s++if\s++exists)? ) \s++ {_TABLE} [\s;]*+$
      | create \s++ (?:\w++\s++){{0,4}}? {_KIND} \s++ (?:if\s++not\s++exists\s++)? {_TABLE} \s++ as {_QUERY}
    )""",
    re.I | re.X,
)


def is_plain_write(text: str) -> bool:
    return _WRITE.match(text) is not None
