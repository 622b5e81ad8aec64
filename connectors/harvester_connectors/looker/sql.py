"""LookML's SQL as the model takes it: plain SQL in each of its forms, and what it uses."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harvester.records import INPUT_WORD, UNKNOWN_WORD, USE_WORD, Problem, Use
from harvester_connectors.looker import liquid
from harvester_connectors.looker.model import Model
from harvester_connectors.looker.syntax import Block

ROWS = "SQL_TABLE_NAME"
MADE = f"made{UNKNOWN_WORD}"  # the table that `sql_create` makes; a gap if it does not
_REFERENCE = re.compile(
    r"""\$\{\s*(?:(?P<view>\w+)\.)?(?P<field>\w+)(?:::\w+)?\s*\}
    | (?=[^\W\d])(?P<table>\b(?i:from|join)\s++)?(?<![\w.$"`'-])(?P<alias>[^\W\d]\w*+)(?=\.[\w"`])""",
    re.VERBOSE,
)
_FOR_DEVELOPERS = re.compile(r"--\s*if\s+dev\s*--[^\n]*|--\s*if\s+prod\s*--")
_CONSTANTS = {"number": "0", "yesno": "TRUE"}


class Sql(NamedTuple):
    forms: tuple[str, ...]
    uses: tuple[Use, ...]
    problem: Problem | None = None


def rows_of(view: str) -> str:
    """The name of the step that has a view's own rows."""
    return f"{view}.{ROWS}"


@dataclass(frozen=True, slots=True)
class Place:
    """Where some SQL stands."""

    model: Model
    view: str  # that a bare `${field}` is of
    meanings: Callable[[str], Sequence[str]]  # the views that a name is known to mean here
    has_rows: bool = True  # the SQL stands over the view's own rows

    def sql(self, *texts: str, is_query: bool = False) -> Sql:
        """A query has tables of its own, so a name in it that is not in `${}` means no view."""
        uses: dict[Use, str] = {}
        try:
            plain = (self.model.files.with_constants(text, self.model.projects) for text in texts)
            forms = [f for text in plain for f in liquid.forms(_FOR_DEVELOPERS.sub("", text), self._values)]
        except liquid.TooComplexError:
            return Sql((), (), Problem("its Liquid has too many branches", "too_complex"))
        written: list[str] = []
        size = -sum(map(len, texts))
        for form in forms:
            names = (found["view"] or found["alias"] for found in _REFERENCE.finditer(form))
            turns = max((len(self.meanings(name)) for name in names if name and not is_query), default=1)
            size += len(form) * max(turns, 1)
            written += [self._written(form, turn, uses, is_query) for turn in range(max(turns, 1))]
        self.model.files.grow(size if len(written) > len(texts) else 0)
        return Sql(tuple(written), tuple(uses))

    def _written(self, form: str, turn: int, uses: dict[Use, str], is_query: bool) -> str:
        def word(found: re.Match[str]) -> str:
            name, field = found["view"] or found["alias"], found["field"]
            views = self.meanings(name) if name and field != ROWS else ()
            if found["alias"] and (is_query or found["table"] or not views):
                return found[0]
            view = views[turn % len(views)] if views else name or self.view
            if field == ROWS and view == self.view and is_query:
                return MADE
            if field in (None, "TABLE") and view == self.view and self.has_rows:
                return INPUT_WORD
            use = Use(rows_of(view)) if field in (None, "TABLE", ROWS) else Use(view, field)
            return uses.setdefault(use, USE_WORD.format(len(uses)))

        return _REFERENCE.sub(word, form)

    def _values(self, name: str) -> list[str]:
        """What a parameter may put in the SQL. Only one that is `unquoted` can name anything."""
        alias, _, own = name.rpartition(".")
        view = next(iter(self.meanings(alias)), alias) if alias else self.view
        parameter = self.model.views.get(view, Block()).get(("parameter", own))
        if parameter is None:
            return [UNKNOWN_WORD]
        if parameter.text("type") != "unquoted":
            return [_CONSTANTS.get(parameter.text("type"), "''")]
        return [allowed.text("value") for allowed in parameter.blocks("allowed_value")] or [UNKNOWN_WORD]


def string(value: str | None) -> str:
    """A literal that every dialect reads alike. It is masked, and serves only to show a change."""
    return "'" + re.sub(r"""['"\\\n{}]""", "_", value or "") + "'"
