"""What is never stored, even where literals are kept.

Those are credentials, and secrets outside any literal: unquoted passwords, data after COPY, and text with a
quote astray.
"""

import re
from collections.abc import Iterator

from harvester.dialects.base import words
from harvester.masking.naming import STRING_PREFIXES
from harvester.masking.stream import QUOTE_OPEN, STRING, Statement, Stream, is_name
from harvester.scripts.lexer import DATE_PARTS, TYPES
from harvester.scripts.verbs import COMMON_VERBS, DML_VERBS

_SECRET_WORD = (
    r"passw(?:or)?d|passphrase|pwd|secret|token|credential|authorization|identified|iam_role|signature"
    r"|(?:access|account|api|master|private|public|symmetric|encryption|aws|kms)[._]?key|key_id"
)
SECRET_NAME = re.compile(rf"{_SECRET_WORD}|crypt|dblink|openrowset|opendatasource|hmac|^pgp_|^aead\.", re.I)
_SECRET_VALUE = re.compile(
    rf"""(?:{_SECRET_WORD}|\bsig)\w{{0,30}}["']?\s{{0,3}}[=:]|://[^/\s@:]{{0,200}}:[^\s@]{{1,200}}@
    |jdbc:oracle:\w+:[^@]{{1,200}}@|-----BEGIN|\bbearer\s|(?-i:\bA[KS]IA[0-9A-Z]{{16}})""",
    re.I | re.X,
)
_URL = re.compile(r"([A-Za-z0-9+.:-]*://)(.*)", re.S)
_ORACLE_LOGIN = re.compile(r"(?<=:)[^:/]*/.{0,200}@", re.S)  # jdbc:oracle:thin:user/password@host
_QUERY_STRING = re.compile(r"[?#;].*", re.S)
_CONTAINER_AT_ACCOUNT = ("abfs", "wasb", "oci")

_ACCOUNTS = words("USER ROLE LOGIN GROUP")
_CONDITIONS = words("IF ELSIF ELSEIF WHILE WHEN")
_HANDLES_ROWS = DML_VERBS | words("SELECT WITH (")
_DATA_FORMAT = re.compile("CSV|TSV|TABSEPARATED|JSON")
_CURLY_QUOTE = re.compile("[\u2018\u2019\u201c\u201d]")  # pasted from a document or a chat


def holds_credentials(value: str) -> bool:
    return _SECRET_VALUE.search(value) is not None


def clean_location(location: str) -> str:
    """A URL or a path without its user, password and query string."""
    url = _URL.match(location)
    if not url:
        path = location.partition("?")[0]
        return _ORACLE_LOGIN.sub("", path)
    scheme, rest = url[1], _QUERY_STRING.sub("", url[2])
    authority = rest.partition("/")[0]
    if ":" in authority.partition("@")[0] and "@" in rest:  # a secret key may hold a slash
        return scheme + rest.rpartition("@")[2]
    if "@" in authority and not scheme.lower().startswith(_CONTAINER_AT_ACCOUNT):
        return scheme + rest[authority.rindex("@") + 1 :]
    port = authority.rpartition("]")[2].partition(":")[2]
    cut_in_password = port and (not port.isdigit() or ("@" in url[2] and "/" not in rest))
    return scheme if cut_in_password else scheme + rest


def unquoted_secrets(stream: Stream, statement: Statement) -> Iterator[range]:
    """The tokens of `PASSWORD = hunter2` or `IDENTIFIED BY "hunter2"` that are the password."""
    if statement.verb in _HANDLES_ROWS:
        return
    keys, end = stream.keys, 0
    for index in range(statement.start, statement.end - 1):
        if index < end:
            continue
        key, after = keys[index], keys[index + 1]
        if key in ("SELECT", "WHERE", "CHECK", "JOIN", "UPDATE", "MERGE"):
            return
        if after == "=" and _is_logic(keys, index):
            continue
        if after in ("=", "=>", "BY") or (after == "TO" and statement.verb == "SET"):
            start = index + 2 if SECRET_NAME.search(key) else 0
        else:
            start = index + 1 if key == "PASSWORD" and statement.kind in _ACCOUNTS else 0
        if start and keys[start] not in ("(", "NULL", "PASSWORD", ";", "") and keys[start][0] != STRING:
            end = start + 1
            while not stream.spaces[end] and keys[end] not in (")", ",", ";", ""):
                end += 1
            yield range(start, end)


def _is_logic(keys: list[str], index: int) -> bool:
    """`IF token = last_token` and `SET NEW.token = OLD.token` name variables, and set no password."""
    rows = ("NEW.", "OLD.")
    return keys[index - 1] in _CONDITIONS or keys[index].startswith(rows) or keys[index + 2].startswith(rows)


def copied_data(stream: Stream, statement: Statement) -> range:
    """The rows that follow `COPY … FROM stdin;`, or ClickHouse's `INSERT … FORMAT CSV`."""
    keys, end = stream.keys, statement.end
    for index in range(statement.start, end) if statement.verb == "INSERT" else ():
        if keys[index] in ("SELECT", "VALUES", "ROW"):
            break
        if keys[index] == "FORMAT" and _DATA_FORMAT.match(keys[index + 1]):
            return range(index + 2, len(stream.texts))
    is_followed = keys[end + 1] and (keys[end + 1] not in COMMON_VERBS or "\t" in stream.spaces[end + 2])
    has_data = statement.verb == "COPY" and is_followed and "STDIN" in keys[statement.start : end]
    return range(end, len(stream.texts) if has_data else end)


def astray_from(stream: Stream, literals: list[int]) -> int | None:
    """From where on a word may be the inside of a string, as in `'it's a secret'`."""
    places = (_first_astray(stream, literals), _first_curly(stream), _first_escaped(stream))
    return min((place for place in places if place is not None), default=None)


def _first_escaped(stream: Stream) -> int | None:
    """`"a\\"b"` is one string in some dialects, which leaves a quote open in the others."""
    return next((i for i, key in enumerate(stream.keys) if '\\"' in key), None) if stream.cut else None


def _first_curly(stream: Stream) -> int | None:
    if stream.is_ascii:
        return None
    curly = (i for i, key in enumerate(stream.keys) if QUOTE_OPEN not in key and _CURLY_QUOTE.search(key))
    return next(curly, None)


def _first_astray(stream: Stream, literals: list[int]) -> int | None:
    keys, spaces = stream.keys, stream.spaces
    if stream.cut:
        quotes = (i for i, key in enumerate(keys) if key[:1] == STRING or (QUOTE_OPEN in key and "'" in key))
        return next(quotes, None)
    first = None
    for index in literals:
        if keys[index][0] != STRING:
            continue
        if first is not None and not spaces[index] and _is_stray(keys[index - 1]):
            return first
        if first is None and not spaces[index + 1] and _is_stray(keys[index + 1]):
            first = index
    return None


def _is_stray(key: str) -> bool:
    is_unit = key in DATE_PARTS and len(key) > 2
    return is_name(key) and not (key in STRING_PREFIXES or key in TYPES or is_unit)


def suspect_words(stream: Stream, start: int, statements: list[Statement]) -> Iterator[int]:
    """All but keywords, marks and the names of tables, which are what a gap needs."""
    keys = stream.keys
    tables = {index for s in statements for table in s.tables for index in range(table.start, table.end)}
    for index in range(start, len(stream.texts)):
        key = keys[index]
        names_table = (index in tables or keys[index + 1 : index + 3] == ["AS", "("]) and "'" not in key
        if is_name(key) and not (names_table or key in COMMON_VERBS):
            yield index
