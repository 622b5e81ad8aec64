"""A view's dimensions and measures, each as the SQL that Looker would write for it."""

from collections.abc import Container, Iterator

from harvester.records import Field, Problem
from harvester_connectors.looker.sql import Place, string
from harvester_connectors.looker.syntax import FIELDS, Block

_AGGREGATES = {
    "count_distinct": "COUNT(DISTINCT {})",
    "sum": "SUM({})",
    "average": "AVG({})",
    "avg": "AVG({})",
    "min": "MIN({})",
    "max": "MAX({})",
    "median": "MEDIAN({})",
    "percentile": "PERCENTILE_CONT({}, PERCENT)",
    "list": "ARRAY_AGG(DISTINCT {})",
}
_COMPUTED = ("running_total", "percent_of_total", "percent_of_previous", "tier", "bin")
_INTERVALS = ("second", "minute", "hour", "day", "week", "month", "quarter", "year")
_USUAL_TIMEFRAMES = ("raw", "time", "date", "week", "month", "quarter", "year")
_RARE_TIMEFRAMES = (
    *("time_of_day", "hour", "hour_of_day", "minute", "second", "millisecond", "microsecond", "yesno"),
    *("day_of_week", "day_of_week_index", "day_of_month", "day_of_year", "week_of_year", "month_num"),
    *("month_name", "quarter_of_year", "fiscal_month_num", "fiscal_quarter", "fiscal_quarter_of_year"),
    *(
        "fiscal_year",
        *(f"{unit}{n}" for unit in ("hour", "minute") for n in (2, 3, 4, 5, 6, 8, 10, 12, 15, 30)),
    ),
)


def fields_of(view: Block, place: Place, words: Container[str]) -> tuple[Field, ...]:
    """A group that lists no timeframes has them all. Of the rare ones, those in `words` are given."""
    fields = {}
    for kind, block in view.named(*FIELDS):
        label = place.model.files.with_constants(block.text("label"))
        title = label if label and "{" not in label else None
        for name, text in _texts(kind, block, words):
            forms, uses, problem = place.sql(text) if text else ((), (), None)
            problem = Problem(block.fault) if block.fault else problem
            shown_as = {"dimension_group": "dimension", "filter": "condition"}.get(kind, kind)
            own = (
                title
                if name == block.name
                else title and title + name.removeprefix(block.name).replace("_", " ")
            )
            fields[name] = Field(name, shown_as, own, uses=uses, sql=forms, problem=problem)
    return tuple(fields.values())


def _texts(kind: str, block: Block, words: Container[str]) -> Iterator[tuple[str, str]]:
    name, form = block.name, block.text("type")
    if kind in ("filter", "parameter"):
        yield name, block.text("sql")
    elif kind == "measure":
        yield name, _measure(block, form)
    elif form == "duration":
        for unit in block.names("intervals") or _INTERVALS:
            yield f"{unit}s_{name}", _call(f"{unit}s_between", block.text("sql_start"), block.text("sql_end"))
    elif kind == "dimension_group" or form == "time":
        rare = (frame for frame in _RARE_TIMEFRAMES if f"{name}_{frame}".lower() in words)
        for frame in block.names("timeframes") or (*_USUAL_TIMEFRAMES, *rare):
            yield f"{name}_{frame}", _own(block) if frame == "raw" else _call(f"as_{frame}", _own(block))
    else:
        yield name, _call(f"as_{form}", _own(block)) if form in _COMPUTED else _own(block)


def _own(block: Block) -> str:
    if whens := block.block("case").blocks("when"):
        branches = (f"WHEN {when.text('sql')}\n THEN {string(when.text('label'))}" for when in whens)
        return f"CASE {' '.join(branches)} ELSE {string(block.block('case').text('else'))} END"
    if "sql" in block:
        return block.text("sql") or "NULL"
    texts = [block.text(key) for key in ("sql_latitude", "sql_longitude", "sql_start", "sql_end")]
    named = [
        block.text(key) for key in ("start_location_field", "end_location_field", "based_on", "based_on_time")
    ]
    if parts := [*filter(None, texts), *(f"${{{name}}}" for name in named if name)]:
        return _call(f"as_{block.text('type')}", *parts)
    return "NULL" if block.fault or "expression" in block else f"${{TABLE}}.{block.name}"


def _measure(block: Block, form: str) -> str:
    value = "1" if form == "count" and "sql" not in block else _own(block)
    if conditions := [f"${{{name}}} = {string(wanted)}" for name, wanted in block.pairs("filters")]:
        value = f"CASE WHEN {' AND '.join(conditions)} THEN {value}\n END"
    if form == "count":
        return "COUNT(*)" if value == "1" else f"COUNT({value}\n)"
    if key := block.text("sql_distinct_key"):
        value = f"CASE WHEN IS_FIRST({key}\n) THEN {value}\n END"
    if aggregate := _AGGREGATES.get(form) or _AGGREGATES.get(form.removesuffix("_distinct")):
        percent = block.text("percentile")
        return aggregate.replace("PERCENT)", f"{percent if percent.isdigit() else 50} / 100)").format(
            f"{value}\n"
        )
    return _call(f"as_{form}", value) if form in _COMPUTED else value


def _call(function: str, *arguments: str) -> str:
    """Each argument may end in a comment."""
    return f"{function.upper()}(" + "\n, ".join(argument or "NULL" for argument in arguments) + "\n)"
