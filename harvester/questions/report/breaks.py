"""Tables and columns that changed under something that still depends on them."""

from itertools import starmap

from msgspec.structs import replace

from harvester.dialects import rules
from harvester.lake.reader import Reader
from harvester.questions.report.answer import Break, Dependant
from harvester.questions.report.queries import rows
from harvester.questions.statements import verb_of


def breaks(reader: Reader) -> list[Break]:
    following = [name for name, dialect in rows(reader, "dialects") if rules(dialect).views_follow_renames]
    drops = rows(reader, "column_drops")
    alters = [shape for shape, template, dialect in drops if verb_of(template, dialect) == "alter"]
    found = rows(reader, "breaks", following=following, alters=alters)
    return [replace(Break(*row), dependants=tuple(starmap(Dependant, ends))) for *row, ends in found]
