"""The words that a lake has been told to forget, and replacing them wherever they come again.

The lake holds no such word, only its length, a salted hash, and a sketch by which to find likely places fast.
None of this depends on the lake's key.
"""

import re
import secrets
from collections.abc import Collection
from dataclasses import fields, is_dataclass, replace
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from harvester.lake.reader import Reader
from harvester.lake.transaction import Transaction

_Value = TypeVar("_Value")

SHORTEST_INSIDE = 6  # a shorter text is forgotten only as a whole word: `ann` leaves `channel` alone
_SKETCHED = 8  # characters, of which the sketch has two bits each
_LETTERS = "ghjkmnpqrstvwxz"  # of a stand-in. Masking would take hex digits for the generated part of a name.
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+Z-]+")
# Columns and fields that hold our own words or hashes.
_OURS = frozenset(
    {"status", "kind", "role", "dialect", "problem", "disposition", "transform", "evidence", "reason"}
    | {"shape_id", "record_id", "definition_id", "digest"}
)
# SQL is cleaned once it has been masked. Before that, it would change the digest of a constant.
_UNMASKED = frozenset({"text", "error", "definition", "ddl", "expression"})


class _Word(NamedTuple):
    """A row of the table `forgotten`."""

    place: int
    stand_in: str
    length: int
    whole: bool
    sketch: str
    salt: str
    digest: str


class Forgotten:
    def __init__(self, lake: Transaction | Reader) -> None:
        files = lake.manifest.files if isinstance(lake, Reader) else lake.files
        rows = "store.forgotten" if isinstance(lake, Reader) else lake.scan("forgotten")
        query = f"SELECT {', '.join(_Word._fields)} FROM {rows} ORDER BY place"
        has_any = any(file.table == "forgotten" for file in files)
        self._words = [_Word(*row) for row in lake.db.execute(query).fetchall()] if has_any else []
        self.replaced = 0  # values, in all the rows that it has seen

    def add(self, txn: Transaction, given: str, is_user: bool) -> tuple[str, bool]:
        """Gives what stands in for it, and whether it is new to the lake."""
        whole = is_user or len(given) < SHORTEST_INSIDE
        # A text that holds a forgotten word is stored with that word's stand-in.
        left = self.text(given)
        word = given if any(left == known.stand_in for known in self._words) else left
        if self.text(probe := word if whole else f"x{word}x") != probe:
            return left, False
        letters = "".join(secrets.choice("123456789" if word.isdigit() else _LETTERS) for _ in range(8))
        stand_in = letters if word.isdigit() else f"{'user' if is_user else 'forgotten'}_{letters}"
        forms = [word, word.upper(), word.lower(), word.replace("'", "''"), word.replace("'", "\\'")]
        spellings = {
            (len(s), s.casefold()): s for f in forms for s in (f, normalize("NFD", f), normalize("NFC", f))
        }
        new = []
        for place, spelling in enumerate(spellings.values(), len(self._words)):
            sketch = "".join(str(ord(c) % 4) if c.isascii() else "." for c in spelling[:_SKETCHED])
            salt = secrets.token_hex(16)
            new.append(_Word(place, stand_in, len(spelling), whole, sketch, salt, _digest(salt, spelling)))
        self._words += new
        txn.db.register("new_words", pa.Table.from_pylist([word._asdict() for word in new]))
        txn.append("forgotten", "FROM new_words")
        return stand_in, True

    def text(self, text: str) -> str:
        for word in self._words:
            pieces, end = list[str](), 0
            for match in _finder(word).finditer(text):
                if match.start() >= end and _digest(word.salt, match[1]) == word.digest:
                    pieces += text[end : match.start()], word.stand_in
                    end = match.end(1)
            text = "".join(pieces) + text[end:]
        return text

    def rows(self, rows: pa.Table, spared: Collection[str] = ()) -> pa.Table:
        for index, name in enumerate(rows.column_names if self._words else ()):
            if name not in _OURS and name not in spared and (changes := self._changes(rows[name])):
                rows = rows.set_column(index, name, _changed(rows[name], changes))
        return rows

    def unmasked(self, batch: _Value) -> _Value:
        """What a connector gave, or any part of it, but for its SQL."""
        return self._value(batch, _UNMASKED) if self._words else batch

    def json(self, value: _Value) -> _Value:
        return self._value(value, ()) if self._words else value

    def _value(self, value: Any, spared: Collection[str]) -> Any:
        if isinstance(value, str):
            return value if _TIME.fullmatch(value) else self.text(value)  # a cursor must stay a time
        if isinstance(value, pa.Table):
            return self.rows(value, spared)
        if isinstance(value, dict):
            return {self._value(key, spared): self._value(item, spared) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self._value(item, spared) for item in value)
        if is_dataclass(value) and not isinstance(value, type):
            names = {field.name for field in fields(value)}.difference(_OURS, spared)
            return replace(value, **{name: self._value(getattr(value, name), spared) for name in names})
        return value

    def _changes(self, column: Any) -> dict[str, str]:
        """Of the strings in it, at any depth. Python sees only those that fit a sketch."""
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            return self._changes(pc.list_flatten(column))
        if pa.types.is_struct(column.type):
            return {old: new for part in column.flatten() for old, new in self._changes(part).items()}
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            return {}
        likely = column.filter(pc.match_substring_regex(column, "|".join(map(_sieve, self._words))))
        counts = {found["values"]: found["counts"] for found in pc.value_counts(likely).to_pylist()}
        changes = {old: new for old in counts if (new := self.text(old)) != old}
        self.replaced += sum(counts[old] for old in changes)
        return changes


def _changed(column: pa.ChunkedArray, changes: dict[str, str]) -> Any:
    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: changed(item) for name, item in value.items()}
        return [*map(changed, value)] if isinstance(value, list) else changes.get(value, value)

    if pa.types.is_nested(column.type):
        return pa.array(changed(column.to_pylist()), column.type)
    old, new = (pa.array(list(texts), column.type) for texts in (changes, changes.values()))
    return pc.coalesce(new.take(pc.index_in(column, old)), column)


@lru_cache(maxsize=65_536)
def _digest(salt: str, text: str) -> str:
    return sha256(f"{salt}{text.casefold()}".encode(errors="replace")).hexdigest()


def _pattern(word: _Word) -> str:
    """An ASCII letter's two lowest bits are the same in either case."""
    classes = {str(bits): "".join(rf"\x{code:02x}" for code in range(bits, 128, 4)) for bits in range(4)}
    start = "".join(f"[{classes[bits]}]" if bits in classes else "." for bits in word.sketch)
    return f"(?s:{start}.{{{word.length - len(word.sketch)}}})"


@cache
def _finder(word: _Word) -> re.Pattern[str]:
    """It looks ahead, so that a false start hides no real one. An underscore ends a word."""
    before, after = (r"(?<![^\W_])", r"(?![^\W_])") if word.whole else ("", "")
    return re.compile(f"{before}(?=({_pattern(word)}){after})")


@cache
def _sieve(word: _Word) -> str:
    """For RE2. It matches all that `_finder` does."""
    return f"(?:^|[^A-Za-z0-9]){_pattern(word)}(?:$|[^A-Za-z0-9])" if word.whole else _pattern(word)
