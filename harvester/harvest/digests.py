"""The digests of constants, as one lake shows them.

Masking gives `'diabetes'` the same *plain* digest everywhere. The lake stores a *shown* digest of the same
form in its place, made with its key, and notes each in the table `digests`. A shown digest outlives the key
that made it, so that no template, shape id or expression moves when the key does.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from harvester.dialects import rules
from harvester.lake.key import Key
from harvester.lake.transaction import Transaction
from harvester.masking.mask import mask
from harvester.masking.shaper import LOGIC_ID_LENGTH, Shaper
from harvester.scripts.lexer import opaque_tokens, token_at
from harvester.sql_files import load_queries

# Of a string, a number and a string of bits. For RE2 as well, so it has no look-around.
DIGEST = re.compile(r"'#[0-9a-f]{4}\b|\b0e[0-9]{5}\b|'[01]{16}\b", re.ASCII)
# The same for Python, which searches several times quicker for what starts with one of a few characters.
_DIGEST = re.compile(r"['0](?:(?<=')(?:#[0-9a-f]{4}|[01]{16})|(?<=\b0)e[0-9]{5})\b", re.ASCII)
_WORD = re.compile(r"\w+|[^\w\s]+")
_ROWS = pa.schema([("key_id", pa.int32()), *((name, pa.string()) for name in ("form", "mark", "shown"))])
_MOST_TWINS = 20  # to choose among. A statement whose constant differs at each run has thousands.
_TRIES = 8  # to find a shown digest that is not also a plain one of the lake


class _Text(NamedTuple):
    """A template or an expression, cut at its digests."""

    pieces: tuple[str, ...]
    digests: tuple[str, ...]

    @classmethod
    def of(cls, text: str, dialect: str) -> "_Text":
        found = list(_digests_in(text, dialect))
        edges = [0, *(edge for match in found for edge in match.span()), len(text)]
        pieces = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        return cls(tuple(pieces), tuple(match[0] for match in found))

    def __str__(self) -> str:
        return "".join(map(str.__add__, self.pieces, (*self.digests, "")))

    def place(self, index: int) -> tuple[str, ...]:
        """A digest's form and the words before it, as in `amount *`."""
        return self.digests[index][:2].strip("01"), *_WORD.findall(self.pieces[index][-200:].lower())[-2:]

    def likeness(self, other: "_Text") -> float:
        ours, theirs = (set(_WORD.findall(" ".join(text.pieces).lower())) for text in (self, other))
        return len(ours & theirs) / len(ours | theirs)


def _digests_in(text: str, dialect: str) -> Iterator[re.Match[str]]:
    """Not what looks like one in a name, a location or a path. A string with blanks in it may be SQL."""
    lexicon, position = rules(dialect).lexicon, 0
    quotes = opaque_tokens(text, lexicon)
    quoted = next(quotes, None)
    for match in _DIGEST.finditer(text):
        start = match.start()
        while quoted and quoted.end <= start:
            position, quoted = max(position, quoted.end), next(quotes, None)
        if quoted and quoted.start <= start:
            token = quoted
        else:  # outside quotes, a token starts after any blank
            position = max(position, text.rfind(" ", position, start))
            while (token := token_at(text, position, lexicon)).end <= start:
                position = token.end
        is_string = token.kind in ("string", "cut")
        if match[0][0] == "0":
            is_digest = token.text == match[0] or (is_string and " " in token.text)
        else:
            after_prefix = text[max(start - 9, 0) : start].rstrip("'\\").lower().endswith(("x", "b"))
            is_closed = text.startswith(("'", "\\'", "\\\\"), match.end())
            is_digest = is_string and is_closed and (match[0][1] == "#" or after_prefix)
        if is_digest:
            yield match


@dataclass(slots=True)
class _Ledger:
    """The table `digests`, as one key can read it."""

    # By plain digest, for those that the lake holds anyway: from format 1, or of a literal that it kept.
    open: dict[str, str] = field(default_factory=dict)
    own: dict[str, str] = field(default_factory=dict)  # by the key's mark of the plain digest
    foreign: set[str] = field(default_factory=set)  # shown digests that another key made
    taken: set[str] = field(default_factory=set)  # the values of `own`
    # Where there are foreign ones: the shown digests of each text that this key has met, by form and marks.
    settled: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    claimed: set[tuple[str, str]] = field(default_factory=set)  # each form with each of those
    is_new_key: bool = True


class _Kinship(NamedTuple):
    """Which stored templates those of a batch stand for, by their ids, times, contexts and writers."""

    closest: dict[
        str, dict[str, int]
    ]  # for each new one, the stored ones that no other fits better, and how well
    spoken_for: set[str]


class Digests:
    """Serves one commit, or one preview. `clean` is applied to each text first."""

    def __init__(
        self,
        db: DuckDBPyConnection,
        scan: Callable[[str], str],
        key: Key,
        keep_literals: bool = False,
        clean: Callable[[str], str] = str,
    ) -> None:
        self._db, self._scan, self._key, self._clean = db, scan, key, clean
        self._keep_literals = keep_literals
        self._mark = cache(key.mark)  # of digests, which are few
        self._new: list[tuple[int | None, str | None, str, str]] = []
        self._batch: pa.Table | None = None
        self._dialect = ""
        self._literals: set[str] = set()
        self._kinship: _Kinship | None = None
        self._met_unseen = False
        self.took_over = False  # a shown digest of another key, whose constant may have been another

    def expect(self, rows: pa.Table, dialect: str) -> None:
        """The log rows whose templates `for_batch` is about to get."""
        self._batch, self._dialect, self._kinship, self._literals = rows, dialect, None, set()
        if self._keep_literals:  # a colour such as '#fff0' is then no digest, and stays
            texts = rows["text"].filter(pc.match_substring_regex(rows["text"], DIGEST.pattern))
            self._literals = {found for text in texts.to_pylist() for found in DIGEST.findall(text)}

    def for_batch(self, template: str) -> str:
        return self.shown(template, self._dialect)

    def shown(self, masked: str, dialect: str) -> str:
        """A template or an expression as the lake stores it."""
        masked = self._clean(masked)
        if not _DIGEST.search(masked) or not (text := _Text.of(masked, dialect)).digests:
            return masked
        shown = self._settled(text) if self._ledger.foreign else tuple(map(self._show, text.digests))
        return str(_Text(text.pieces, shown))

    @property
    def could_not_compare(self) -> bool:
        """Also if it took nothing over, since this key has met none of the digests that others made."""
        if not self._met_unseen:
            return self.took_over
        return self.took_over or bool(self._ledger.foreign and self._ledger.is_new_key)

    @property
    def has_settled(self) -> bool:
        """Whether a new key has learnt something that a later harvest could not."""
        return any(form for _, form, _, _ in self._new)

    def store(self, txn: Transaction) -> None:
        if self._new:
            self._db.register("new_digests", pa.table(list(zip(*self._new, strict=True)), schema=_ROWS))
            txn.append("digests", "FROM new_digests")
            self._new = []

    def open_kept(self, shapes: str) -> None:
        """A literal that is kept hides nothing, so its digest is noted in a way that needs no key."""
        for digest in sorted(self._of_kept_literals(shapes)) if self._keep_literals else ():
            if digest not in self._ledger.open:
                self._ledger.open[digest] = shown = self._show(digest)
                self._new.append((None, None, digest, shown))

    def key_all(self, txn: Transaction) -> Callable[[str, str, str], str]:
        """Leave no plain digest in the table. Gives what keys a stored text that has been masked again."""
        ledger = self._ledger
        plain = {digest for digest, shown in ledger.open.items() if digest == shown}
        stay = {*ledger.open.values(), *ledger.taken, *ledger.foreign} - plain
        opened, ledger.open, self._new = ledger.open, {}, []
        for digest, shown in opened.items():
            self._show(digest, shown if shown in stay else None)
        self._db.register("plain_digests", pa.table({"digest": pa.array(plain, pa.string())}))
        holds_plain = "EXISTS (FROM plain_digests WHERE digest IN old.shown AND old.form IS NOT NULL)"
        txn.delete("digests", f"key_id IS NULL OR {holds_plain}")

        def keyed(stored: str, masked: str, dialect: str) -> str:
            text, old = _Text.of(masked, dialect), stay.intersection(DIGEST.findall(stored))
            return str(_Text(text.pieces, tuple(d if d in old else self._show(d) for d in text.digests)))

        return keyed

    def _ask(self, name: str, db: DuckDBPyConnection | None = None, **values: object) -> list[Any]:
        query = load_queries(__file__, "digests.sql")[name]
        query = re.sub(r"\{(\w+)\}", lambda table: self._scan(table[1]), query)
        return (db or self._db).execute(query, values).fetchall()

    @cached_property
    def _ledger(self) -> _Ledger:
        ledger, rows, key_id = _Ledger(), self._ask("rows"), self._key.id
        if not rows:  # so no digest in the lake has been keyed
            plain = {digest for text in self._stored() for digest in text.digests}
            plain |= self._of_kept_literals(self._scan("shapes"))
            rows = [(None, None, digest, digest) for digest in sorted(plain)]
            self._new += rows
        for made_by, form, mark, shown in rows:
            if made_by is None:
                ledger.open[mark] = shown
            elif made_by != key_id:
                ledger.foreign.update(shown.split())
            elif form:
                ledger.settled[form][mark] = shown
                ledger.claimed.add((form, shown))
            else:
                ledger.own[mark] = shown
        ledger.taken, ledger.is_new_key = set(ledger.own.values()), not ledger.own
        ledger.foreign -= {shown for mark, shown in ledger.own.items() if shown == _like(shown, mark)}
        ledger.foreign -= set(ledger.open.values())
        return ledger

    def _stored(self) -> list[_Text]:
        return [_Text.of(*row) for row in self._ask("texts", digest=DIGEST.pattern)]

    def _of_kept_literals(self, shapes: str) -> set[str]:
        query = load_queries(__file__, "digests.sql")["kept"].format(shapes=shapes)
        found: set[str] = set()
        for kept, dialect, written in self._db.execute(query, {"length": LOGIC_ID_LENGTH}).fetchall():
            masked = _Text.of(mask(kept, dialect, written=written), dialect)
            found |= set(masked.digests).difference(DIGEST.findall(kept))
        return found

    def _seen(self, digest: str) -> str | None:
        if digest in self._literals:
            return digest
        return self._ledger.open.get(digest) or self._ledger.own.get(self._mark(digest))

    def _show(self, digest: str, inherited: str | None = None) -> str:
        if seen := self._seen(digest):
            return seen
        ledger, mark = self._ledger, self._mark(digest)
        choices = (_like(digest, mark[start:]) for start in range(_TRIES))
        shown = inherited or next(
            (new for new in choices if ledger.open.get(new) != new), _like(digest, mark)
        )
        ledger.own[mark], self._met_unseen = shown, True
        ledger.taken.add(shown)
        self._new.append((self._key.id, None, mark, shown))
        return shown

    # What follows serves only a lake that has had another key.

    def _settled(self, text: _Text) -> tuple[str, ...]:
        """A text that is new to this key takes the digests of the stored one that it stands for."""
        form, marks = self._key.mark(repr(text.pieces)), " ".join(map(self._key.mark, text.digests))
        settled = self._ledger.settled[form]
        if marks not in settled:
            if twin := self._twin(text, form):
                self.took_over |= twin.digests != tuple(map(self._seen, text.digests))
                for digest, inherited in zip(text.digests, twin.digests, strict=True):
                    self._show(digest, inherited)
                shown = twin.digests
            else:
                shown = tuple(self._show(d, self._in_place(text, at)) for at, d in enumerate(text.digests))
            settled[marks] = " ".join(shown)
            self._ledger.claimed.add((form, settled[marks]))
            self._new.append((self._key.id, form, marks, settled[marks]))
        return tuple(settled[marks].split())

    @cached_property
    def _ages(self) -> dict[_Text, int]:
        """The stored texts that hold a foreign digest, numbered from the most recently run."""
        texts = (text for text in self._stored() if not self._ledger.foreign.isdisjoint(text.digests))
        return {text: age for age, text in enumerate(dict.fromkeys(texts))}

    @cached_property
    def _earlier(self) -> dict[tuple[str, ...], dict[str, _Text]]:
        """The same, by their pieces and then in full."""
        texts: dict[tuple[str, ...], dict[str, _Text]] = defaultdict(dict)
        for text in self._ages:
            texts[text.pieces][str(text)] = text
        return texts

    @cached_property
    def _places(self) -> dict[tuple[str, ...], list[tuple[_Text, str]]]:
        places = defaultdict(list)
        for text in (
            text for texts in self._earlier.values() for text in islice(texts.values(), _MOST_TWINS)
        ):
            for index, digest in enumerate(text.digests):
                places[text.place(index)].append((text, digest))
        return places

    def _twin(self, text: _Text, form: str) -> _Text | None:
        """A stored text that is equal as far as can be told, and that no other has claimed."""
        ledger, seen = self._ledger, tuple(map(self._seen, text.digests))

        def agreement(old: _Text) -> list[bool]:
            return [new == shown for new, shown in zip(seen, old.digests, strict=True)]

        def may_be(old: _Text) -> bool:
            return all(
                agrees or (shown in ledger.foreign and digest not in ledger.open)
                for agrees, shown, digest in zip(agreement(old), old.digests, text.digests, strict=True)
            )

        equal = self._earlier.get(text.pieces, {})
        if same := equal.get(str(_Text(text.pieces, tuple(shown or "" for shown in seen)))):
            return same
        kin = self._kin() if equal else _Kinship({}, set())
        weights = dict.fromkeys((old for old in islice(equal, _MOST_TWINS) if old not in kin.spoken_for), 0)
        weights |= kin.closest.get(str(text), {})
        free = [
            (weight, sum(agreement(old)), -self._ages[old], old)
            for old, weight in ((equal.get(template), weight) for template, weight in weights.items())
            if old and (form, " ".join(old.digests)) not in ledger.claimed and may_be(old)
        ]
        return max(free)[-1] if free else None

    def _kin(self) -> _Kinship:
        """The hook gets a template without its rows, so this masks the batch once more to see them."""
        if self._kinship is None:
            self._kinship = kin = _Kinship(defaultdict(dict), set())
            if self._batch is not None:
                with self._db.cursor() as db:
                    shaper = Shaper(db, f"(FROM {self._scan('skeletons')} LIMIT 0)", for_lake=self._clean)
                    db.register("keying_rows", shaper.shape(self._batch, self._dialect))
                    db.register("keying_shapes", shaper.new_shapes())
                    for new, old, weight in self._ask("kinship", db, digest=DIGEST.pattern, most=_MOST_TWINS):
                        kin.closest[new][old] = weight
                        kin.spoken_for.add(old)
        return self._kinship

    def _in_place(self, text: _Text, index: int) -> str | None:
        """For an edited statement: an unclaimed digest after the same words in the most similar one."""
        if self._seen(text.digests[index]):
            return None
        found = [
            (text.likeness(old), shown)
            for old, shown in self._places.get(text.place(index), ())
            if shown in self._ledger.foreign and shown not in self._ledger.taken and old.pieces != text.pieces
        ]
        likeness, shown = max(found, key=lambda pair: pair[0], default=(0, None))
        self.took_over |= likeness >= 0.5
        return shown if likeness >= 0.5 else None


def _like(digest: str, mark: str) -> str:
    """A mark's first 16 bits, in the form of a digest."""
    bits = int(mark[:4], 16)
    return f"0e{bits:05}" if digest[0] == "0" else f"'#{bits:04x}" if digest[1] == "#" else f"'{bits:016b}"
