"""From a skeleton to a plan: its role, the fixed text of its template, and the holes that need a literal.

The plan also says which constants count as part of the logic, and which lists of them are one constant.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, count, pairwise
from typing import NamedTuple

from msgspec import Struct

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking.filters import filter_slots
from harvester.masking.literals import (
    MASKED_BITS,
    MASKED_NAME,
    MASKED_NUMBER,
    MASKED_PROSE,
    MASKED_STEP,
    MASKED_STRING,
    Use,
)
from harvester.masking.prose import procedural_part, prose_in
from harvester.masking.quotes import in_foreign_quotes, quoted_values, strings_in_double_quotes
from harvester.masking.scan import Scan
from harvester.masking.secrets import (
    SECRET_NAME,
    astray_from,
    clean_location,
    copied_data,
    suspect_words,
    unquoted_secrets,
)
from harvester.masking.skeleton import CLOSE, GENERATED, OPEN
from harvester.masking.stream import (
    LOCATION,
    NUMBER,
    QUOTE_CLOSE,
    QUOTE_OPEN,
    STRING,
    Item,
    Statement,
    Stream,
    is_literal,
    is_name,
    slot_of,
    without_further_rows,
)
from harvester.masking.values import bare_addresses, extent, raw_settings, unknown_among, value_words
from harvester.scripts.lexer import DATE_PARTS, ROUTINES, TYPES
from harvester.scripts.script import BATCH_STARTS
from harvester.scripts.verbs import AFTER_BEGIN_TRANSACTION, VERBS, WRITE_VERBS, Role

PATH_MARK = "\x00"  # around a path or a key that is no literal, which is starred once it is whole again

_MAY_VARY = re.compile(f"[0-9@:{GENERATED}]")
_ADDRESS = re.compile(rf"@(?:(?<=[\w{GENERATED}{CLOSE}]@)|(?<=[\w{GENERATED}{CLOSE}]{OPEN}@))")
_ADDRESS_AS_FIELD = re.compile(r"(?<=\.\x07.)[^\x08@]+@[^\x08.]+\.[^\x08]+(?=.\x08)")
_QUOTED_PATH = re.compile(r"[/\\]|\.(?:csv|tsv|parquet|json|jsonl|ndjson|gz|zst|xlsx).\x08$", re.I)
_FILES = re.compile(r"\w+\.\x07.(?:\w+:)?/")  # delta.`/a`
_STAGE_STARTS = ("@", LOCATION)
_BEFORE_STAGE = words("FROM INTO JOIN LIST LS REMOVE RM GET")
_INSIDE_QUOTES = re.compile(r"(?<=\x07.)[^\x08]*(?=.\x08)")
_ENDS_OPERAND = (")", "]", "}", "END", "NULL", "CURRENT_DATE", "CURRENT_TIMESTAMP", "SYSDATE")

_IN_WRITES = {("AS", "SELECT"), ("AS", "WITH"), ("DELETE", "FROM")}
_BEFORE_SET = words("; BEGIN THEN ELSE DO LOOP AS END )") | {""}
_ENDS_COMPUTING = BATCH_STARTS - {"ELSE", "END"} | words("OPTIONS IS BEGIN RAISE")
_IDLE_SETTINGS = words(
    """APPLICATION_NAME CLIENT_ENCODING CLIENT_MIN_MESSAGES DATESTYLE EXTRA_FLOAT_DIGITS INTERVALSTYLE
    LOCK_TIMEOUT NAMES NOCOUNT QUERY_GROUP QUERY_TAG STATEMENT_TIMEOUT TIMEZONE WORK_MEM @@QUERY_LABEL"""
)
_LIVE_SETTINGS = words("SEARCH_PATH AUTOCOMMIT QUOTED_IDENTIFIERS_IGNORE_CASE CURRENT_SCHEMA")
_IDLE_CALLS = words("VERSION PG_CATALOG.VERSION NOW PG_BACKEND_PID LAST_QUERY_ID")
_SETS_SEARCH_PATH = re.compile(r"set_config ?\( ?'search_path' ?,", re.I)


class Hole(NamedTuple):
    slot: int  # or which generated part
    use: Use | None
    masked: str = ""  # what it shows unless its use, `counts` or `kept` says more
    counts: bool = False
    kept: bool = False
    is_list: bool = False


class Plan(Struct, frozen=True, array_like=True, gc=False):
    """It holds no literal, so it may be stored."""

    role: str
    pieces: tuple[str, ...]  # the text around the holes
    holes: tuple[Hole, ...]
    # For each generated part, where it stands: in a table's name (t), a qualifier (q) or another name (x).
    generated: str = ""
    private: bool = False  # the skeleton itself held a secret, so not even its hash may be stored
    failed: bool = False  # which goes for the SQL in its strings too
    filters: tuple[int, ...] = ()  # of a write: the slots of the constants in its filters and joins


def plan_of(
    skeleton: str,
    lexicon: Lexicon,
    written: bool = False,
    keep_literals: bool = False,
    failed: bool = False,
    is_body: bool = False,
) -> Plan:
    """`written` says that the rows of a plain query go to a table, and `is_body` that it is a routine's."""
    if not keep_literals:
        skeleton = without_further_rows(skeleton)
    return _Planner(skeleton, lexicon, keep_literals, failed, is_body).plan(written)


class _Planner:
    def __init__(
        self, skeleton: str, lexicon: Lexicon, keep_literals: bool, failed: bool, is_body: bool
    ) -> None:
        self._is_body = is_body
        self._skeleton = skeleton
        self._lexicon = lexicon
        self._keep_literals = keep_literals
        self._stream = Stream(skeleton)
        self._failed = failed
        self._switches_quotes = "QUOTED_IDENTIFIER" in self._stream.keys
        self._scan = Scan(self._stream, lexicon, failed or lexicon.is_guess or self._switches_quotes)
        self._texts = self._stream.texts
        self._spaces = [space and " " for space in self._stream.spaces[: len(self._texts)]]
        self._holes: list[Hole] = []
        self._private = False
        self._has_prose = False

    def plan(self, written: bool) -> Plan:
        scan, stream = self._scan, self._stream
        role = _role_of(scan)
        counted = set(scan.in_views)
        code = procedural_part(stream, scan.statements, self._lexicon)
        in_routine = self._is_body
        for statement in scan.statements:
            is_defined = statement.verb in ("CREATE", "ALTER") and statement.kind in ROUTINES
            in_routine = self._is_body or is_defined or (in_routine and statement.start in code)
            if statement.items and (statement.writes or written or in_routine):
                counted |= _counted_constants(stream, statement, self._lexicon, in_routine)
            if in_routine:
                counted.update(_computed_constants(stream, statement, self._lexicon))
        as_written = self._texts.copy() if GENERATED in self._skeleton else []
        self._hide_leaks(counted, code)
        generated = self._mark_generated(as_written) if as_written else ""
        if not self._keep_literals:
            for statement in scan.statements:
                if statement.lists or statement.rows:
                    for tokens in _repeats(stream, statement, counted, self._lexicon):
                        self._remove(tokens)
        for index, use in scan.uses.items():
            if is_literal(self._texts[index]):
                self._mask(index, use, index in counted)
        pieces = self._text().split(OPEN)
        holes = tuple(self._holes[int(number)] for number in pieces[1::2])
        return Plan(
            "write" if self._has_prose else role,
            tuple(pieces[::2]),
            holes,
            generated,
            self._private,
            self._failed,
            filter_slots(scan, counted) if (written or role == "write") and not self._private else (),
        )

    def _text(self) -> str:
        parts = [""] * (2 * len(self._texts))
        parts[::2], parts[1::2] = self._spaces, self._texts
        text = "".join(parts).strip(" ;")
        if QUOTE_OPEN in text:
            text = text.replace(QUOTE_OPEN, "").replace(QUOTE_CLOSE, "")
        return text + " '?" if self._stream.cut else text

    def _hole(self, hole: Hole) -> str:
        self._holes.append(hole)
        return f"{OPEN}{len(self._holes) - 1}{OPEN}"

    def _remove(self, tokens: range) -> None:
        self._texts[tokens.start : tokens.stop] = self._spaces[tokens.start : tokens.stop] = [""] * len(
            tokens
        )

    def _hide_leaks(self, counted: set[int], code: range) -> None:
        scan, stream = self._scan, self._stream
        astray = astray_from(stream, list(scan.uses))
        prose = list(prose_in(stream, scan.statements, code, astray))
        if astray is not None:
            self._private = stream.cut = True
            counted.clear()
            scan.in_queries.clear()
            scan.uses.update({index: None for index in scan.uses if index > astray})
            for index in suspect_words(stream, astray, scan.statements):
                self._texts[index] = "_"
        for statement in scan.statements:
            for secret in unquoted_secrets(stream, statement):
                self._remove(secret)
                self._private, self._spaces[secret.start], self._texts[secret.start] = (
                    True,
                    " ",
                    MASKED_STRING,
                )
            if data := copied_data(stream, statement):
                self._private = True
                self._remove(data)
                break
        for tokens in prose:
            if self._texts[tokens.start]:
                # After a statement, two marks: one could be read as a parameter, and the loss go unseen.
                is_tail = stream.keys[tokens.start - 1] not in ("", ";", "GO")
                self._hide(
                    tokens, f" {MASKED_PROSE} {MASKED_PROSE}" if is_tail else MASKED_PROSE, not is_tail
                )
                self._has_prose = True
                counted.clear()
        self._hide_values(code)
        if '"' in self._skeleton or "`" in self._skeleton or "://" in self._skeleton or "@" in self._skeleton:
            self._mark_paths()

    def _hide(self, tokens: range, shown: str, keeps_space: bool = True) -> None:
        space = self._spaces[tokens.start] * keeps_space
        self._remove(tokens)
        self._private, self._spaces[tokens.start], self._texts[tokens.start] = True, space, shown

    def _hide_values(self, code: range) -> None:
        scan, stream, lexicon = self._scan, self._stream, self._lexicon
        shown = value_words(stream, scan.statements, lexicon, code, self._is_body)
        name = MASKED_NAME.replace('"', lexicon.name_quotes[0])
        if scan.quoted and self._switches_quotes:
            shown = dict.fromkeys(strings_in_double_quotes(scan), MASKED_STRING) | shown
        if scan.quoted and (self._failed or lexicon.is_guess):
            shown = dict.fromkeys(quoted_values(scan, self._failed), name) | shown
        if "@" in self._skeleton and _ADDRESS.search(self._skeleton):
            shown = dict.fromkeys(bare_addresses(stream, scan.statements), name) | shown
        for index in unknown_among(stream, shown) if shown else ():
            if self._texts[index] not in ("", "_", MASKED_STRING):
                self._hide(extent(stream, index), shown[index])
        foreign = in_foreign_quotes(stream.keys) if self._failed else ()
        for tokens in (*raw_settings(stream, scan.statements, lexicon, code), *foreign):
            if any(self._texts[tokens.start : tokens.stop]):
                self._hide(tokens, MASKED_STRING)

    def _mark_paths(self) -> None:
        """Those in a name's quotes, as in parquet.`/a/b` and v:"key", and after @"a stage"."""
        keys, texts, spaces = self._stream.keys, self._texts, self._stream.spaces
        tables = {table.start for statement in self._scan.statements for table in statement.tables}
        marked = {text for text in set(texts) if QUOTE_OPEN in text or text[:1] in _STAGE_STARTS}
        for index in list(compress(count(), map(marked.__contains__, texts))):
            before, text = keys[index - 1], texts[index]
            if QUOTE_OPEN in text:
                is_key = (
                    before in (":", ".") and not spaces[index] and (before == ":" or keys[index - 2] in ")]")
                )
                is_key |= keys[index + 1] == ":" and before in ("{", ",")
                is_path = (
                    "://" in text or _FILES.match(text) or (index in tables and _QUOTED_PATH.search(text))
                )
                if (is_key or is_path) and _MAY_VARY.search(text):
                    self._private = True
                    texts[index] = _INSIDE_QUOTES.sub(
                        lambda inside: PATH_MARK + clean_location(inside[0]) + PATH_MARK, text
                    )
                elif "@" in text and index not in tables:
                    self._star_fields(index)
            elif before in _BEFORE_STAGE:
                slash = index + 1 + (QUOTE_OPEN in keys[index + 1])
                path = range(slash + 1, extent(self._stream, slash).stop) if keys[slash] == "/" else range(0)
                if not spaces[slash] and any(_MAY_VARY.search(keys[at]) for at in path):
                    self._hide(path, "_")  # a star would start a comment here

    def _star_fields(self, index: int) -> None:
        """An address in m.`ada@example.com` is a key, unless `m` is a table, whose column it then names."""
        keys, text = self._stream.keys, self._texts[index]
        ends = [table.end for statement in self._scan.statements for table in statement.tables]
        ends += [at + 1 for at, key in enumerate(keys) if key == ")" and keys[at + 1] != "."]
        tables = {keys[at].rpartition(".")[2] for end in ends for at in (end - 1, end + (keys[end] == "AS"))}

        def shown(field: re.Match[str]) -> str:
            owner = text[: field.start() - 3].rpartition(".")[2].upper()
            return field[0] if owner in tables else "*"

        self._texts[index] = _ADDRESS_AS_FIELD.sub(shown, text)
        self._private |= self._texts[index] != text

    def _mask(self, index: int, use: Use | None, counts: bool) -> None:
        keys = self._stream.keys
        key, before = keys[index], keys[index - 1]
        kept = self._keep_literals and self._may_keep(index)
        if key[0] == NUMBER:
            masked = MASKED_NUMBER
            keeps_sign = counts or kept or use is Use.VERBATIM
            if before in ("-", "+") and not keeps_sign and _starts_operand(keys[index - 2]):
                self._spaces[index] = self._sign_space(index)
                self._texts[index - 1] = self._spaces[index - 1] = ""
        elif use is Use.STEP:
            masked = MASKED_STEP
        else:
            masked = MASKED_BITS if before in ("X", "B") and not self._spaces[index] else MASKED_STRING
        if counts or kept or use not in (None, Use.INTERVAL, Use.STEP):
            slot = slot_of(key)
            masked = self._hole(Hole(slot, use, masked, counts, kept, slot in self._stream.lists))
        if not self._spaces[index] and masked == MASKED_NUMBER and before[-1:].isalpha():
            self._spaces[index] = " "  # as in `select.5`
        self._texts[index] = masked

    def _sign_space(self, index: int) -> str:
        """The space before a number whose sign goes. `then-1` needs one."""
        return " " if self._stream.spaces[index - 1] or self._stream.keys[index - 2].isalpha() else ""

    def _may_keep(self, index: int) -> bool:
        call = self._scan.in_queries.get(index)
        if call is None:
            return False
        keys = self._stream.keys
        near = (call, keys[index - 1], keys[index - 2] if not is_name(keys[index - 1]) else "")
        return not any(SECRET_NAME.search(key) for key in near)

    def _mark_generated(self, as_written: list[str]) -> str:
        last_parts = {table.end - 1 for statement in self._scan.statements for table in statement.tables}
        has_markers = "__gen" in self._skeleton.lower()
        places: list[str] = []
        for index, written in enumerate(as_written):
            if GENERATED not in written:
                continue
            text = self._texts[index]
            if text.count(GENERATED) < written.count(GENERATED):  # hidden, so it must be no run's name either
                places += "x" * written.count(GENERATED)
                self._texts[index] = text.replace(GENERATED, "*")
                continue
            first, *pieces = text.split(GENERATED)
            # What a part is, by the number of dots after it.
            meanings = {} if has_markers or "://" in text else {0: "t"} if index in last_parts else {1: "q"}
            dots = text.count(".", len(first)) + (self._stream.keys[index + 1] == ".")
            marked = [first]
            for piece in pieces:
                place = meanings.get(dots, "x")
                is_starred = place == "t" and PATH_MARK in text
                marked += "*" if is_starred else self._hole(Hole(len(places), Use.GENERATED)), piece
                places.append("x" if PATH_MARK in text else place)
                dots -= piece.count(".")
            self._texts[index] = "".join(marked)
        return "".join(places)


def _starts_operand(before: str) -> bool:
    """Whether a sign after this token belongs to the number."""
    return not (is_name(before) or is_literal(before) or before in _ENDS_OPERAND or before[:1].isdigit())


def _role_of(scan: Scan) -> Role:
    """What a statement can do. When that is not clear, it is a write."""
    if len(scan.statements) != 1 or scan.stream.cut:
        return "write"
    statement = scan.statements[0]
    verb, keys = statement.verb, scan.stream.keys[statement.start : statement.end]
    role = VERBS[verb].role if verb in VERBS else "write"
    if role == "read" or verb == "(":
        if statement.writes or "EXEC" in keys or "EXECUTE" in keys or "CALL" in keys:
            return "write"
        return "chatter" if _reads_nothing(keys) else "read"
    # T-SQL needs no semicolon before the next statement, and Snowflake chains them with an arrow.
    if "->>" in keys or (verb not in ("GRANT", "REVOKE", "PREPARE") and not WRITE_VERBS.isdisjoint(keys[1:])):
        return "write"
    if role == "chatter" and _holds_write(keys):
        return "write"
    if role == "transaction":
        begins_block = verb == "BEGIN" and [*keys, ""][1] not in AFTER_BEGIN_TRANSACTION
        return "write" if begins_block or "SELECT" in keys else "transaction"
    if keys[:2] == ["ALTER", "SESSION"]:
        return "chatter" if _LIVE_SETTINGS.isdisjoint(keys) else "session"
    if role == "session":
        return "session" if _IDLE_SETTINGS.isdisjoint(keys[1:2]) or "SELECT" in keys else "chatter"
    return role


def _holds_write(keys: list[str]) -> bool:
    """A missed separator may have joined a statement to a GRANT, whose privileges are verbs too."""
    pairs = set(pairwise(keys))
    return "INTO" in keys or ("UPDATE" in keys and "SET" in keys) or not pairs.isdisjoint(_IN_WRITES)


def role_with_literals(role: str, template: str) -> str:
    """`SELECT set_config('search_path', …)` is a SET, which its skeleton does not show."""
    return (
        "session"
        if role == "read" and "'search_path'" in template and _SETS_SEARCH_PATH.search(template)
        else role
    )


def _reads_nothing(keys: list[str]) -> bool:
    if "FROM" in keys or "TABLE" in keys:
        return False
    names = (key for before, key in pairwise(keys) if is_name(key) and before != "AS")
    return all(name in _IDLE_CALLS or name.startswith("CURRENT_") for name in names)


def _columns_in(stream: Stream, start: int, end: int, lexicon: Lexicon) -> Iterator[str]:
    """The names in an expression that may be columns or variables."""
    keys = stream.keys
    for index in range(start, end):
        key = keys[index]
        if not is_name(key):
            continue
        before, after = keys[index - 1], keys[index + 1]
        if after in ("(", "=>") or after[:1] == STRING or before in ("AS", "::", "COLLATE"):
            continue
        if is_literal(before) or before in (")", "END") or (key[0] == "$" and lexicon.dollar_parameters):
            continue  # an alias, a unit or a parameter
        if key in TYPES and (before in TYPES or before in ("WITH", "AT", "<")):
            continue
        if key in DATE_PARTS and (keys[index - 2] == "EXTRACT" or _in_date_function(keys, start, index)):
            continue
        yield key


def _in_date_function(keys: list[str], start: int, index: int) -> bool:
    calls = (keys[place] for place in range(max(start, index - 30), index) if keys[place + 1] == "(")
    return any("DATE" in call or "TIME" in call for call in calls)


def _computed_constants(stream: Stream, statement: Statement, lexicon: Lexicon) -> Iterator[int]:
    """Those of what a routine returns or assigns, if that is computed from a variable and holds no query."""
    keys, at = stream.keys, statement.start
    while (at := at + 1) < statement.end:
        before = keys[at - 1]
        is_function = (before, keys[at]) == ("AS", "(") and statement.kind in ("FUNCTION", "MACRO")
        if not (is_function or before in ("RETURN", ":=") or _follows_set(keys, at)):
            continue
        start = at
        while at < statement.end and keys[at] not in _ENDS_COMPUTING:
            at += 1
        reads = any(_columns_in(stream, start, at, lexicon)) or any(key[:1] == "$" for key in keys[start:at])
        if reads and keys[at] != "SELECT":
            yield from (index for index in range(start, at) if is_literal(keys[index]))


def _follows_set(keys: list[str], at: int) -> bool:
    """Whether a value starts here that SET gives to a variable, and not to a column."""
    earlier, verb, name, sign = keys[at - 4], keys[at - 3], keys[at - 2], keys[at - 1]
    return (verb, sign) == ("SET", "=") and (earlier in _BEFORE_SET or name.startswith(("@", "NEW.")))


def _counted_constants(stream: Stream, statement: Statement, lexicon: Lexicon, in_routine: bool) -> set[int]:
    """The constants of the written expressions that also read another table's column."""
    keys = stream.keys
    lexicon = replace(lexicon, dollar_parameters=False) if in_routine else lexicon  # `$1` is then a variable
    names = [("".join(keys[table.start : table.end]), table) for table in statement.tables]
    own = {name for name, table in names if table.written and GENERATED not in name}
    if (names or not in_routine) and all(table.written or name in own for name, table in names):
        return set()
    qualifiers = {
        alias
        for name, table in names
        if table.written
        for alias in (name, name.rpartition(".")[2], keys[table.end + (keys[table.end] == "AS")])
    }
    counted: set[int] = set()
    named: dict[str, list[int]] = {}  # `1.1 AS rate`, for a later `amount * rate`
    for item in statement.items:
        if _reads_another_table(stream, item, qualifiers, lexicon):
            counted.update(item.constants)
        elif not item.assigns and is_name(keys[item.end - 1]):
            named.setdefault(keys[item.end - 1], []).extend(item.constants)
    if named:
        counted.update(_used_in_arithmetic(keys, statement, named))
    return counted


def _reads_another_table(stream: Stream, item: Item, own: set[str], lexicon: Lexicon) -> bool:
    keys, start = stream.keys, item.start
    if keys[start + 1] == "=" and (item.assigns or lexicon.assigned_aliases):
        start += 2
    columns = _columns_in(stream, start, item.end, lexicon)
    if not item.assigns:
        return any(columns) or "COUNT" in keys[start : item.end]
    return any(column != keys[item.start] and column.rpartition(".")[0] not in own for column in columns)


def _used_in_arithmetic(keys: list[str], statement: Statement, named: dict[str, list[int]]) -> Iterator[int]:
    """Named constants that are later combined with a column, outside any filter."""
    filtering = False
    for index in range(statement.start + 1, statement.end - 1):
        key = keys[index]
        if key in ("SELECT", "SET", "WHERE", "ON", "HAVING", "QUALIFY"):
            filtering = key not in ("SELECT", "SET")
        elif key in ("*", "/", "+", "-", "||") and not filtering:
            sides = [keys[index - 1].rpartition(".")[2], keys[index + 1].rpartition(".")[2]]
            for name, other in (sides, sides[::-1]):
                if name in named and (is_name(other) or other in ("(", ")")):
                    yield from named.pop(name)


def _repeats(stream: Stream, statement: Statement, counted: set[int], lexicon: Lexicon) -> Iterator[range]:
    """The tokens that only make a list of constants, or VALUES, longer."""
    keys = stream.keys

    def constant(start: int, end: int) -> bool:
        return (
            counted.isdisjoint(range(start, end))
            and "SELECT" not in keys[start:end]
            and not any(_columns_in(stream, start, end, lexicon))
        )

    for start, end in statement.lists:
        if constant(start, end):
            yield range(_first_comma(keys, start, end), end)
    kept = None  # the end of a row of constants that stands for those after it
    for start, end in statement.rows:
        follows = kept == start - 2 and keys[start - 1] == ","
        if not (follows or keys[end + 1] == ",") or not constant(start, end):
            continue
        if follows:
            yield range(start - 1, end + 1)
        kept = end


def _first_comma(keys: list[str], start: int, end: int) -> int:
    depth = 0
    for index in range(start + 1, end):
        depth += (keys[index] in "([{") - (keys[index] in ")]}")
        if not depth and keys[index] == ",":
            return index
    return end
