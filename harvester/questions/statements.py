"""What a write does that its edges do not say."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from harvester.lake.reader import Reader
from harvester.lineage.model import Context, Write
from harvester.questions.rhythm import Attempt

_REPLACES = re.compile(
    r"\s*(create\b(?!.{0,30}\bif\s+not\s+exists\b)|truncate\b|drop\b|insert\s+overwrite\b(?!.*\bpartition\s*\()"
    r"|delete\b(?!.*\b(where|using)\b))",
    re.IGNORECASE | re.DOTALL,
)
_ROW_WORDS = re.compile(
    r"\b(?:(left|right|full)\s+(?:outer\s+)?(join)|(cross)\s+(join)|(select)\s+(distinct)|(limit)"
    r"|(union)(?!\s+all)|(except|intersect)\s+(?:all\s+|distinct\s+)?\(*\s*(?=select))\b",
    re.IGNORECASE,
)


class _NoSchemas:
    def find(self, name: str) -> None:
        return None


@dataclass(frozen=True)
class Statement:
    template: str
    dialect: str
    disposition: str | None

    @cached_property
    def replaces(self) -> bool:
        """Whether the rows that were there are gone afterwards."""
        return self.disposition == "replace" or bool(_REPLACES.match(self.template))

    @cached_property
    def has_query(self) -> bool:
        return "select" in self._words

    @cached_property
    def row_words(self) -> Counter[str]:
        """The keywords that decide rows and leave no edge: an outer join has the edges of an inner one."""
        return Counter(" ".join(filter(None, words)).upper() for words in _ROW_WORDS.findall(self.template))

    def touches(self, column: str | None) -> bool:
        return column is None or self.columns_set is None or column.lower() in self.columns_set

    @cached_property
    def columns_set(self) -> frozenset[str] | None:
        """The columns that an UPDATE sets, in lower case. None for a statement that adds or removes rows."""
        if "update" not in self._words or {"insert", "delete", "create"}.intersection(self._words):
            return None
        from harvester.lineage.resolve import resolve  # the parser is slow to load, and seldom needed

        effects = resolve(self.template, Context(self.dialect), _NoSchemas())
        writes = [effect for effect in effects if isinstance(effect, Write)]
        named = [part.column for write in writes for parts in (write.edges, write.gaps) for part in parts]
        return frozenset(column.lower() for column in named if column) or None

    @cached_property
    def _words(self) -> list[str]:
        return re.findall(r"\w+", self.template.lower())


def statements_of(reader: Reader, attempts: Iterable[Attempt]) -> dict[str, Statement]:
    """By shape."""
    shapes = sorted({attempt.shape_id for attempt in attempts})
    sql = "SELECT shape_id, template, dialect, disposition FROM store.shapes WHERE shape_id IN ?"
    return {
        shape: Statement(template or "", dialect or "", disposition)
        for shape, template, dialect, disposition in reader.db.execute(sql, [shapes]).fetchall()
    }
