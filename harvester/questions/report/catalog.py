"""What the catalog shows beside the lineage. Both need the temporary tables that `coverage` leaves."""

from msgspec.structs import replace

from harvester.lake.reader import Reader
from harvester.questions.edges import Place
from harvester.questions.personal import is_personal
from harvester.questions.report.answer import Orphan, Orphans, UntaggedCopy
from harvester.questions.report.queries import rows
from harvester.questions.statements import is_statistic


def orphans(reader: Reader) -> Orphans:
    unread = rows(reader, "unread")
    return Orphans(
        unwritten_tables=tuple(Orphan(*row) for row in rows(reader, "unwritten")),
        unread_tables=tuple(Orphan(*table) for *table, whole, _ in unread if whole),
        unread_columns=tuple(
            replace(Orphan(*table), column_names=tuple(names)) for *table, whole, names in unread if not whole
        ),
    )


def personal_tags(reader: Reader) -> list[str]:
    return [tag for (tag,) in rows(reader, "tags") if is_personal(tag)]


def untagged_copies(reader: Reader, tags: list[str]) -> list[UntaggedCopy]:
    if not tags:
        return []
    statistics = [sql for sql, dialect in rows(reader, "aggregations") if is_statistic(sql, dialect)]
    found = rows(reader, "untagged_copies", tags=tags, statistics=statistics)
    return [UntaggedCopy(*[*copy, Place(*source).name]) for *copy, source in found]
