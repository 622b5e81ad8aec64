"""From a skeleton to a plan: its role, the fixed text of its template, and the holes that need a literal."""

import re
from itertools import compress, count
from typing import NamedTuple

from msgspec import Struct

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking.constants import computed_constants, counted_constants, repeats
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
from harvester.masking.roles import role_of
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
    Stream,
    is_literal,
    is_name,
    slot_of,
    without_further_rows,
)
from harvester.masking.values import bare_addresses, extent, raw_settings, unknown_among, value_words
from harvester.scripts.lexer import ROUTINES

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
        role = role_of(scan)
        counted = set(scan.in_views)
        code = procedural_part(stream, scan.statements, self._lexicon)
        in_routine = self._is_body
        for statement in scan.statements:
            is_defined = statement.verb in ("CREATE", "ALTER") and statement.kind in ROUTINES
            in_routine = self._is_body or is_defined or (in_routine and statement.start in code)
            if statement.items and (statement.writes or written or in_routine):
                counted |= counted_constants(stream, statement, self._lexicon, in_routine)
            if in_routine:
                counted.update(computed_constants(stream, statement, self._lexicon))
        as_written = self._texts.copy() if GENERATED in self._skeleton else []
        self._hide_leaks(counted, code)
        generated = self._mark_generated(as_written) if as_written else ""
        if not self._keep_literals:
            for statement in scan.statements:
                if statement.lists or statement.rows:
                    for tokens in repeats(stream, statement, counted, self._lexicon):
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
