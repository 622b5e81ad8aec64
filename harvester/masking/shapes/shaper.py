"""Gives each log row a shape, and takes its text away."""

from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from harvester.dialects import rules
from harvester.masking.markers import GENERATED_PART
from harvester.masking.mask import MAX_TEXT_BYTES, mask_message, render
from harvester.masking.roles import role_with_literals
from harvester.masking.shapes.batch import QUERIES, by_row, query, replaced
from harvester.masking.shapes.plans import PlanCache, Plans
from harvester.masking.skeleton import REWRITE, printable, reduce, skeleton_pattern

LOGIC_ID_LENGTH = 20  # with keep_literals, a shape's id goes on with a hash of its literals

_TEXT, _TEXTS = pa.string(), pa.list_(pa.string())
_CONTEXT = ["database", "schema", "destination", "disposition", "hints", "problem"]
_SHAPES = pa.schema(
    (name, _TEXTS if name == "hints" else _TEXT)
    for name in ["shape_id", "role", "dialect", *_CONTEXT, "template"]
)
_PLANS = pa.schema([("skeleton_id", _TEXT), ("slots", pa.list_(pa.int32())), ("generated", _TEXT)])
_HEAD_OF_TOO_LARGE = 10_000  # characters: enough to find its target
_MOST_GENERATED_PARTS = 200  # comparing them takes quadratic time
_MOST_BYTES = 32 << 20  # of templates in memory
_BYTES_BESIDE_TEMPLATE = 300


class _Shape(NamedTuple):
    shape_id: str
    template: str


class Shaper:
    def __init__(self, db: DuckDBPyConnection, known_skeletons_sql: str, keep_literals: bool = False) -> None:
        """`known_skeletons_sql` is a relation of what earlier calls of `new_skeletons` gave."""
        self._db = db
        self._keep_literals = keep_literals
        self._plans = PlanCache(db, known_skeletons_sql, keep_literals)
        self._variants: dict[str, _Shape] = {}
        self._bytes = 0
        self._new: dict[str, tuple[object, ...]] = {}

    def shape(self, rows: pa.Table, dialect: str) -> pa.Table:
        """The same rows in the same order, with `shape_id` and `names` in place of `text`."""
        if not rows.num_rows:
            rows = rows.drop_columns("text").append_column("shape_id", pa.array([], _TEXT))
            return rows.append_column("names", pa.array([], _TEXTS))
        if self._bytes > _MOST_BYTES:
            self._variants, self._bytes = {}, 0
        batch = _batch(rows)
        variants, names, hard = self._group(batch, dialect, lexed=False)
        if len(hard):
            more_variants, more_names, _ = self._group(_lexed(batch.take(hard), dialect), dialect, lexed=True)
            variants, names = (
                pa.concat_tables([variants, more_variants]),
                pa.concat_tables([names, more_names]),
            )
        comments = query(self._db, QUERIES["dbt_comments"], shaping_rows=batch)
        for column in ("writer", "run_id"):
            found = by_row(comments, column, rows.num_rows).cast(_TEXT)
            rows = replaced(rows, column, pc.coalesce(rows[column].cast(_TEXT), found))
        if rows["error"].null_count < rows.num_rows:
            rows = replaced(rows, "error", self._errors(rows["error"], variants))
        rows = replaced(rows, "problem", batch["problem"]).drop_columns("text")
        rows = rows.append_column("shape_id", by_row(variants, "shape_id", rows.num_rows))
        return rows.append_column("names", by_row(names, "names", rows.num_rows).cast(_TEXTS))

    def new_shapes(self) -> pa.Table:
        """Those found since the last call. The lake may have some of them."""
        new, self._new = self._new, {}
        columns = list(zip(*new.values(), strict=True)) or [()] * len(_SHAPES)
        return pa.table([list(column) for column in columns], schema=_SHAPES)

    def new_skeletons(self) -> pa.Table:
        return self._plans.drain()

    def _group(
        self, batch: pa.Table, dialect: str, lexed: bool
    ) -> tuple[pa.Table, pa.Table, pa.ChunkedArray]:
        """The rows of each shape, the rows of each set of names, and the rows that need the lexer."""
        db, lexicon = self._db, rules(dialect).lexicon
        pattern = {"pattern": skeleton_pattern(lexicon)}
        salt = f"{dialect} {self._keep_literals:d}{lexed:d}"
        values = {**pattern, "rewrite": REWRITE, "generated": GENERATED_PART, "salt": salt}
        query(db, QUERIES["forms"], values, shaping_rows=batch)
        plans = self._plans.for_batch(lexicon, lexed)
        slots = [[slot + 1 for slot in plan.slots] if plan.slots else None for plan in plans.values()]
        planned = pa.table(
            [list(plans), slots, [plan.masked.generated for plan in plans.values()]], schema=_PLANS
        )
        hard = query(db, QUERIES["unplanned_places"], shaping_plans=planned)["place"]
        query(db, QUERIES["planned_forms"], {"most_parts": _MOST_GENERATED_PARTS}, shaping_plans=planned)
        names = query(db, QUERIES["names"])
        variants = query(db, QUERIES["variants"], pattern, shaping_rows=batch)
        db.execute("DROP TABLE shaping_forms; DROP TABLE shaping_planned")
        ids = variants["variant_id"].to_pylist()
        unseen = pa.array([variant_id not in self._variants for variant_id in ids], pa.bool_())
        columns = variants.drop_columns("places").filter(unseen).to_pydict()
        for variant in zip(*columns.values(), strict=True):
            self._learn(variant, plans, dialect)
        shape_ids = pa.array([self._variants[variant_id].shape_id for variant_id in ids], _TEXT)
        return variants.select(["variant_id", "places"]).append_column("shape_id", shape_ids), names, hard

    def _learn(self, variant: tuple[Any, ...], known: dict[str, Plans], dialect: str) -> None:
        variant_id, skeleton_id, slot_values, spelling, *context = variant
        plans, lexicon = known[skeleton_id], rules(dialect).lexicon
        values = dict(zip(plans.slots, map(printable, slot_values), strict=True)) if slot_values else {}
        template = render(plans.masked, values, spelling, lexicon, "none")
        shape_id = _digest([template, dialect, *context], LOGIC_ID_LENGTH)
        if plans.kept:
            template = render(plans.kept, values, spelling, lexicon, "all")
            shape_id += _digest([template], 12)
        _, _, destination, _, _, problem = context
        role = "write" if destination or problem else role_with_literals(plans.masked.role, template)
        self._new[shape_id] = (shape_id, role, dialect, *context, template)
        self._variants[variant_id] = _Shape(shape_id, template)
        self._bytes += len(template) + _BYTES_BESIDE_TEMPLATE

    def _errors(self, errors: pa.ChunkedArray, variants: pa.Table) -> pa.ChunkedArray:
        failed = pa.table(
            {
                "error": errors,
                "variant_id": by_row(variants, "variant_id", len(errors)),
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
        return by_row(pa.table({"places": groups["place_list"], "error": masked}), "error", len(errors))


def _batch(rows: pa.Table) -> pa.Table:
    """The columns that decide a shape. Of a text past the limit, only the head is read."""
    text, problem = rows["text"].cast(_TEXT), rows["problem"].cast(_TEXT)
    if text.null_count:
        text = text.fill_null("")
    too_large = pc.greater(pc.binary_length(text), MAX_TEXT_BYTES)
    if pc.any(too_large).as_py():
        text = pc.if_else(too_large, pc.utf8_slice_codeunits(text, 0, _HEAD_OF_TOO_LARGE), text)
        problem = pc.if_else(too_large, "too_complex", problem)
    return pa.table(
        {
            "place": pa.arange(0, rows.num_rows),
            "text": text,
            "lexed": pa.nulls(rows.num_rows, _TEXT),
            "literals": pa.nulls(rows.num_rows, _TEXTS),
            **{name: rows[name].cast(_SHAPES.field(name).type) for name in _CONTEXT},
            "problem": problem,
        }
    )


def _lexed(batch: pa.Table, dialect: str) -> pa.Table:
    lexicon = rules(dialect).lexicon
    skeletons, literals = zip(*(reduce(text, lexicon) for text in batch["text"].to_pylist()), strict=True)
    return replaced(
        replaced(batch, "lexed", pa.array(skeletons, _TEXT)), "literals", pa.array(literals, _TEXTS)
    )


def _digest(fields: list[object], length: int) -> str:
    return blake2b(msgspec.json.encode(fields), digest_size=length // 2).hexdigest()
