"""Tables and columns that changed under something that still depends on them."""

from functools import partial
from itertools import starmap

from msgspec.structs import replace

from harvester.dialects import rules
from harvester.lake.reader import Reader
from harvester.questions.records import query_rows
from harvester.questions.report.answer import Break, Dependant
from harvester.questions.statements import verb_of

_rows = partial(query_rows, __file__, "report.sql")


def breaks(reader: Reader) -> list[Break]:
    following = [name for name, dialect in _rows(reader, "dialects") if rules(dialect).views_follow_renames]
    drops = _rows(reader, "column_drops")
    alters = [shape for shape, template, dialect in drops if verb_of(template, dialect) == "alter"]
    found = _rows(reader, "breaks", following=following, alters=alters)
    return [replace(Break(*row), dependants=tuple(starmap(Dependant, ends))) for *row, ends in found]
