"""Gives each log row a shape, and takes its text away. A row is known by its `place` in the batch.

Text is only ever in memory: the DuckDB that reads it has nowhere to spill, and gets a slice at a time.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from hashlib import blake2b
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from harvester import diskless
from harvester.dialects import rules
from harvester.dialects.lexicon import Lexicon
from harvester.masking.callers import Callers
from harvester.masking.filters import MOMENT
from harvester.masking.literals import Use
from harvester.masking.mask import MAX_TEXT_BYTES, render
from harvester.masking.messages import mask_message
from harvester.masking.plan import Plan, plan_of
from harvester.masking.roles import role_with_literals
from harvester.masking.skeleton import (
    GENERATED_PART,
    REWRITE,
    needs_lexer,
    printable,
    reduce,
    skeleton_pattern,
)
from harvester.names import is_location, starred_location
from harvester.sql_files import load_queries

LOGIC_ID_LENGTH = 20  # with keep_literals, a shape's id goes on with a hash of its literals

_TEXT, _TEXTS = pa.string(), pa.list_(pa.string())
_CONTEXT = ["database", "schema", "destination", "disposition", "hints", "problem"]
_OF_FORM = ["place", "text", "lexed", "destination", "failed"]
_SHAPES = pa.schema(
    (name, _TEXTS if name == "hints" else _TEXT)
    for name in ["shape_id", "role", "dialect", *_CONTEXT, "template"]
)
_SLOTS = pa.list_(pa.int32())
_PLANS = pa.schema(
    {"skeleton_id": _TEXT, "slots": _SLOTS, "generated": _TEXT, "filters": _SLOTS, "value_rows": pa.int64()}
)
_VALUES, _NEXT_ROW = re.compile(r"\bvalues\s*\(", re.I), re.compile(r"\)\s*,\s*\(")
_HEAD_OF_TOO_LARGE = 10_000  # characters: enough to find its target
_MOST_GENERATED_PARTS = 200  # comparing them takes quadratic time
_MOST_BYTES = 32 << 20  # of templates in memory, and as much again of plans
_BYTES_BESIDE_TEMPLATE = 300
_SLICE_BYTES = 32 << 20  # of text. A connector's batch is seldom larger.
_ROWS_FOR_THREADS = 2_000
_NO_PLAN = Plan("write", ("",), (), private=True)  # of a text that masking failed on


_QUERIES = load_queries(__file__, "shaping.sql")


class Plans(NamedTuple):
    """What one skeleton needs."""

    masked: Plan
    kept: Plan | None  # with keep_literals
    slots: tuple[int, ...]  # those whose values either plan reads
    value_rows: int | None = None  # in its VALUES, if there are several


_DECODER = msgspec.msgpack.Decoder(Plans)


class PlanCache:
    """The plan of each skeleton: from memory, else from the lake, else made now."""

    def __init__(self, lake: DuckDBPyConnection, known_sql: str | None, keep_literals: bool) -> None:
        self._lake, self._known = lake, known_sql
        self._keep_literals = keep_literals
        self._plans: dict[str, Plans] = {}
        self._bytes = 0
        self._new: dict[str, bytes] = {}

    def for_batch(self, forms: pa.Table, lexicon: Lexicon, lexed: bool) -> dict[str, Plans]:
        """By skeleton id. A skeleton that RE2 may have misread has none."""
        if self._bytes > _MOST_BYTES:
            self._plans, self._bytes = {}, 0
        ids = sorted(pc.unique(forms["skeleton_id"]).to_pylist())
        if self._known and (wanted := self._missing(ids)):
            stored = _QUERIES["stored_plans"].replace("{known}", self._known)
            for skeleton_id, body in self._lake.execute(stored, [",".join(wanted.to_pylist())]).fetchall():
                self._plans[skeleton_id] = _DECODER.decode(body)
                self._bytes += len(body)
        new = forms.select(["skeleton_id", "skeleton", "written", "failed"])
        for skeleton_id, skeleton, written, failed in _tuples(
            new.take(pc.index_in(self._missing(ids), new["skeleton_id"]))
        ):
            if lexed or not needs_lexer(skeleton, lexicon):
                self._make(skeleton_id, skeleton, lexicon, written, failed)
        return {skeleton_id: self._plans[skeleton_id] for skeleton_id in ids if skeleton_id in self._plans}

    def drain(self) -> pa.Table:
        new, self._new = self._new, {}
        return pa.table(
            {
                "skeleton_id": pa.array(list(new), pa.string()),
                "body": pa.array(list(new.values()), pa.binary()),
            }
        )

    def _missing(self, ids: list[str]) -> pa.Array:
        return pa.array([skeleton_id for skeleton_id in ids if skeleton_id not in self._plans], _TEXT)

    def _make(self, skeleton_id: str, skeleton: str, lexicon: Lexicon, written: bool, failed: bool) -> None:
        try:
            masked = plan_of(skeleton, lexicon, written, False, failed)
            kept = plan_of(skeleton, lexicon, written, True, failed) if self._keep_literals else None
        except Exception:  # a fault of ours, which must cost this statement alone
            masked, kept = _NO_PLAN, None
        holes = masked.holes + kept.holes if kept else masked.holes
        slots = tuple(sorted({hole.slot for hole in holes if hole.use is not Use.GENERATED})) if holes else ()
        values = masked.role == "write" and _VALUES.search(skeleton)
        further = len(_NEXT_ROW.findall(skeleton, values.end())) if values else 0
        plans = self._plans[skeleton_id] = Plans(masked, kept, slots, further + 1 if further else None)
        body = msgspec.msgpack.encode(plans)
        self._bytes += len(body)
        if not masked.private:
            self._new[skeleton_id] = body


class _Shape(NamedTuple):
    shape_id: str
    template: str


class Shaper:
    def __init__(
        self,
        lake: DuckDBPyConnection,
        known_skeletons_sql: str | None,
        keep_literals: bool = False,
        for_lake: Callable[[str], str] = str,
        key: Mapping[str, object] | None = None,
        callers: Callers | None = None,
    ) -> None:
        """`known_skeletons_sql` is a relation in `lake`, of what earlier calls of `new_skeletons` gave.

        Masking knows no lake. `for_lake` gives a template as one lake stores it, with its digests keyed.
        With no `key` and `key_id` in `key`, no run gets a `filter_mark`.
        """
        self._for_lake, self._key = for_lake, key or {"key": None, "key_id": None}
        self._lake, self._callers = lake, callers or Callers({})
        self._keep_literals = keep_literals
        self._plans = PlanCache(lake, known_skeletons_sql, keep_literals)
        self._variants: dict[str, _Shape] = {}
        self._bytes = 0
        self._new: dict[str, tuple[object, ...]] = {}

    def query(self, sql: str, values: Mapping[str, object], **tables: pa.Table) -> pa.Table:
        """For any query that reads the text. `tables` are visible by their names."""
        is_large = any(table.num_rows > _ROWS_FOR_THREADS for table in tables.values())
        with diskless.connect(self._threads if is_large else 1) as db:
            for name, table in tables.items():
                db.register(name, table)
            return db.sql(sql, params=values).to_arrow_table()

    @property
    def _threads(self) -> int:
        return int(self._lake.execute("SELECT current_setting('threads')").fetchall()[0][0])

    def shape(self, rows: pa.Table, dialect: str) -> pa.Table:
        """The same rows in the same order, with `shape_id` and `names` in place of `text`."""
        if not rows.num_rows:
            rows = rows.drop_columns(["text", "tag"])
            for column in ("dbt_target", "shape_id"):
                rows = rows.append_column(column, pa.array([], _TEXT))
            for column in ("filter_mark", "value_rows"):
                rows = rows.append_column(column, pa.array([], pa.int64()))
            return rows.append_column("names", pa.array([], _TEXTS))
        failed = self._failed(rows)
        slices = _slices(rows["text"].cast(_TEXT))
        return pa.concat_tables(self._shape(rows[part], failed[part], dialect) for part in slices)

    def _failed(self, rows: pa.Table) -> pa.ChunkedArray:
        """Whether each row's failure bears on its template."""
        if not pc.any(pc.equal(rows["status"].cast(_TEXT), "failed")).as_py():
            return pa.chunked_array([pa.repeat(False, rows.num_rows)])
        parts = rows.select(["query_id", "text", "status"]).append_column(
            "place", pa.arange(0, rows.num_rows)
        )
        found = self.query(_QUERIES["failed_texts"], {}, shaping_rows=parts)
        return _by_row(found, "failed", rows.num_rows).fill_null(False)

    def _shape(self, rows: pa.Table, failed: pa.ChunkedArray, dialect: str) -> pa.Table:
        if self._bytes > _MOST_BYTES:
            self._variants, self._bytes = {}, 0
        batch = _batch(rows).append_column("failed", failed)
        variants, own, hard = self._group(batch, dialect, lexed=False)
        if hard.num_rows:
            more_variants, more_own, _ = self._group(_lexed(hard, dialect), dialect, lexed=True)
            variants = pa.concat_tables([variants, more_variants])
            own = pa.concat_tables([own, more_own]).sort_by("place")
        rows = self._with_callers(rows, batch)
        if rows["error"].null_count < rows.num_rows:
            rows = _replaced(rows, "error", self._errors(rows["error"], variants))
        for column in ("problem", "destination", "hints"):
            rows = _replaced(rows, column, batch[column])
        rows = rows.drop_columns("text")
        rows = rows.append_column("shape_id", _by_row(variants, "shape_id", rows.num_rows))
        for column in ("filter_mark", "value_rows", "names"):
            rows = rows.append_column(column, own[column])
        return rows

    def _with_callers(self, rows: pa.Table, batch: pa.Table) -> pa.Table:
        """What a tag or a comment says fills what the log's own columns leave open."""
        texts = batch.select(["place", "text"]).append_column("tag", rows["tag"].cast(_TEXT))
        found = self._callers.read(texts, self.query)
        rows = rows.drop_columns("tag").append_column("dbt_target", pa.nulls(len(rows), _TEXT))
        for column in found.column_names[1:]:
            given = rows[column].cast(_TEXT), _by_row(found, column, len(rows)).cast(_TEXT)
            # A log's application is often only the driver.
            rows = _replaced(rows, column, pc.coalesce(*(given[::-1] if column == "application" else given)))
        return rows

    def new_shapes(self) -> pa.Table:
        """Those found since the last call. The lake may have some of them."""
        new, self._new = self._new, {}
        columns = list(zip(*new.values(), strict=True)) or [()] * len(_SHAPES)
        return pa.table([list(column) for column in columns], schema=_SHAPES)

    def new_skeletons(self) -> pa.Table:
        return self._plans.drain()

    def _group(self, batch: pa.Table, dialect: str, lexed: bool) -> tuple[pa.Table, pa.Table, pa.Table]:
        """The rows of each shape, what each row has of its own, and the rows that need the lexer."""
        lexicon = rules(dialect).lexicon
        pattern = {"pattern": skeleton_pattern(lexicon)}
        salt = f"{dialect} {self._keep_literals:d}{lexed:d}"
        values = {**pattern, "rewrite": REWRITE, "generated": GENERATED_PART, "salt": salt}
        texts = _replaced(batch, "place", pa.arange(0, len(batch))).select(_OF_FORM)
        forms = self.query(_QUERIES["forms"], values, shaping_rows=texts)
        plans = self._plans.for_batch(forms, lexicon, lexed)
        own = self._planned(forms, plans).take(_group_of_row(forms, len(batch)))
        hard = batch[:0]
        if own["skeleton_id"].null_count:
            is_planned = own["skeleton_id"].is_valid()
            hard = batch.filter(pc.invert(is_planned))
            batch, own = batch.filter(is_planned), own.filter(is_planned)
        slot_values, marks = pa.nulls(len(own), _TEXTS), pa.nulls(len(own), pa.int64())
        if min(own["slots"].null_count, own["filters"].null_count) < len(own):
            texts = _beside(batch.select(["text", "literals"]), own.select(["slots", "filters"]))
            keyed: dict[str, object] = {**pattern, **self._key, "moment": MOMENT}
            slot_values, marks = self.query(_QUERIES["slots"], keyed, shaping_rows=texts).columns
        keys = _beside(batch.select(["place", *_CONTEXT]), own.select(["skeleton_id", "spelling"]))
        variants = self.query(
            _QUERIES["variants"], {}, shaping_rows=keys.append_column("slot_values", slot_values)
        )
        ids = variants["variant_id"].to_pylist()
        unseen = pa.array([variant_id not in self._variants for variant_id in ids], pa.bool_())
        columns = variants.drop_columns("places").filter(unseen).to_pydict()
        for variant in zip(*columns.values(), strict=True):
            self._learn(variant, plans, dialect)
        shape_ids = pa.array([self._variants[variant_id].shape_id for variant_id in ids], _TEXT)
        variants = variants.select(["variant_id", "places"]).append_column("shape_id", shape_ids)
        own = _beside(batch.select(["place"]), own.select(["value_rows", "names"]))
        return variants, own.append_column("filter_mark", marks), hard

    def _planned(self, forms: pa.Table, plans: dict[str, Plans]) -> pa.Table:
        """For each form, what its plan asks for, if it has one, and how its generated parts are spelt."""
        slots = [[slot + 1 for slot in plan.slots] if plan.slots else None for plan in plans.values()]
        filters = [[slot + 1 for slot in plan.masked.filters] or None for plan in plans.values()]
        generated = [plan.masked.generated for plan in plans.values()]
        value_rows = [plan.value_rows for plan in plans.values()]
        planned = pa.table([list(plans), slots, generated, filters, value_rows], schema=_PLANS)
        planned = planned.take(pc.index_in(forms["skeleton_id"], planned["skeleton_id"]))
        spelt = pa.table(dict.fromkeys(("names", "spelling"), pa.nulls(len(forms), _TEXTS)))
        if forms["parts"].null_count < len(forms):
            parts = _beside(forms.select(["parts"]), planned.select(["generated"]))
            most = {"most_parts": _MOST_GENERATED_PARTS}
            spelt = self.query(_QUERIES["spellings"], most, shaping_forms=parts).cast(spelt.schema)
        return _beside(planned.drop_columns("generated"), spelt)

    def _learn(self, variant: tuple[Any, ...], known: dict[str, Plans], dialect: str) -> None:
        variant_id, skeleton_id, slot_values, spelling, *context = variant
        plans, lexicon = known[skeleton_id], rules(dialect).lexicon
        try:
            values = dict(zip(plans.slots, map(printable, slot_values), strict=True)) if slot_values else {}
            template = render(plans.masked, values, spelling, lexicon, "none")
            kept = render(plans.kept, values, spelling, lexicon, "all") if plans.kept else None
        except Exception:  # as in planning
            plans, template, kept = Plans(_NO_PLAN, None, ()), "", None
        if plans.masked is _NO_PLAN:
            context[-1] = "not_understood"
        template = self._for_lake(template)  # it reads the lake, so its errors are no statement's
        shape_id = _digest([template, dialect, *context], LOGIC_ID_LENGTH)
        if kept is not None:
            template = self._for_lake(kept)
            shape_id += _digest([template], 12)
        _, _, destination, _, _, problem = context
        role = "write" if destination or problem else role_with_literals(plans.masked.role, template)
        if (problem, template, destination) == ("text_hidden", "SELECT", None):  # only its type is known
            role = "read"
        self._new[shape_id] = (shape_id, role, dialect, *context, template)
        self._variants[variant_id] = _Shape(shape_id, template)
        self._bytes += len(template) + _BYTES_BESIDE_TEMPLATE

    def _errors(self, errors: pa.ChunkedArray, variants: pa.Table) -> pa.ChunkedArray:
        failed = pa.table(
            {
                "error": errors,
                "variant_id": _by_row(variants, "variant_id", len(errors)),
                "place": pa.arange(0, len(errors)),
            }
        )
        groups = (
            failed.drop_null()
            .group_by(["error", "variant_id"], use_threads=False)
            .aggregate([("place", "list")])
        )
        pairs = zip(groups["error"].to_pylist(), groups["variant_id"].to_pylist(), strict=True)
        masked = [mask_message(error, self._variants[variant_id].template) for error, variant_id in pairs]
        return _by_row(pa.table({"places": groups["place_list"], "error": masked}), "error", len(errors))


def _slices(texts: pa.ChunkedArray) -> Iterator[slice]:
    sizes = pc.binary_length(texts).fill_null(0).cast(pa.int64())
    counts = pc.value_counts(pc.divide(pc.cumulative_sum(sizes), _SLICE_BYTES)).field("counts").to_pylist()
    return (slice(start, end) for start, end in pairwise(accumulate(counts, initial=0)))


def readable(rows: pa.Table) -> pa.Table:
    """Arrow lets a connector give a text that is no UTF-8, for which DuckDB refuses the whole batch."""
    for name in ("text", "error", "tag"):
        try:
            rows[name].validate(full=True)
        except pa.ArrowInvalid:
            given = rows[name].cast(pa.binary()).to_pylist()
            texts = [value and value.decode(errors="ignore").encode() for value in given]
            broken = pa.array([text != value for text, value in zip(texts, given, strict=True)])
            rows = _replaced(rows, name, pc.if_else(broken, "", pa.array(texts, pa.binary()).cast(_TEXT)))
            if name == "text":
                rows = _replaced(rows, "problem", pc.if_else(broken, "not_understood", rows["problem"]))
    return rows


def _starred(places: pa.Array) -> pa.Array:
    """Tables and locations, of which the latter lose the parts that may be values."""
    names = places.dictionary_encode()
    shown = [starred_location(name) if is_location(name) else name for name in names.dictionary.to_pylist()]
    return pa.array(shown, _TEXT).take(names.indices)


def _batch(rows: pa.Table) -> pa.Table:
    """The columns that decide a shape. Of a text past the limit, only the head is read."""
    text, problem = rows["text"].cast(_TEXT), rows["problem"].cast(_TEXT)
    if text.null_count:
        text = text.fill_null("")
    too_large = pc.greater(pc.binary_length(text), MAX_TEXT_BYTES)
    if pc.any(too_large).as_py():
        text = pc.if_else(too_large, pc.utf8_slice_codeunits(text, 0, _HEAD_OF_TOO_LARGE), text)
        problem = pc.if_else(too_large, "too_complex", problem)
    hints = rows["hints"].cast(_TEXTS).combine_chunks()
    lengths = pa.concat_arrays([pa.array([0], pa.int32()), hints.value_lengths().fill_null(0)])
    hints = pa.ListArray.from_arrays(
        pc.cumulative_sum(lengths), _starred(hints.flatten()), mask=hints.is_null()
    )
    return pa.table(
        {
            "place": pa.arange(0, rows.num_rows),
            "text": text,
            "lexed": pa.nulls(rows.num_rows, _TEXT),
            "literals": pa.nulls(rows.num_rows, _TEXTS),
            **{name: rows[name].cast(_SHAPES.field(name).type) for name in _CONTEXT},
            "destination": _starred(rows["destination"].cast(_TEXT).combine_chunks()),
            "hints": hints,
            "problem": problem,
        }
    )


def _lexed(batch: pa.Table, dialect: str) -> pa.Table:
    lexicon = rules(dialect).lexicon
    skeletons, literals, problems = [], [], batch["problem"].to_pylist()
    for place, text in enumerate(batch["text"].to_pylist()):
        try:
            skeleton, values = reduce(text, lexicon)
        except Exception:  # as in planning
            skeleton, values, problems[place] = "", [], "not_understood"
        skeletons.append(skeleton)
        literals.append(values)
    batch = _replaced(batch, "problem", pa.array(problems, _TEXT))
    batch = _replaced(batch, "lexed", pa.array(skeletons, _TEXT))
    return _replaced(batch, "literals", pa.array(literals, _TEXTS))


def _digest(fields: list[object], length: int) -> str:
    return blake2b(msgspec.json.encode(fields), digest_size=length // 2).hexdigest()


def _tuples(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _beside(left: pa.Table, right: pa.Table) -> pa.Table:
    return pa.table(left.columns + right.columns, names=left.column_names + right.column_names)


def _group_of_row(groups: pa.Table, row_count: int) -> pa.Array:
    """For each row, the number of the group whose `places` hold it, or null."""
    places = groups["places"].combine_chunks()
    return pc.scatter(pc.list_parent_indices(places), places.flatten(), max_index=row_count - 1)


def _by_row(groups: pa.Table, column: str, row_count: int) -> pa.ChunkedArray:
    return groups[column].take(_group_of_row(groups, row_count))


def _replaced(table: pa.Table, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)
