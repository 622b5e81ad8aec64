"""Setting aside the breaks, failures, orphans and gaps that a waiver accepts."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import TypeVar

from msgspec.structs import replace

from harvester.questions.check.findings import Waiver, matches
from harvester.questions.coverage import Coverage, OtherGap, Remedy
from harvester.questions.report.answer import Accepted, Break, Failure, Orphan, Orphans

Item = TypeVar("Item", bound=Break | Failure | Orphan | Remedy | OtherGap)

# A break that was let through the gate is the same break once it has happened.
_RULES = {"break": ("break", "still_used", "still_read")}


class Acceptance:
    """Each method gives what is left, and adds the rest to `accepted`."""

    def __init__(self, waivers: Iterable[Waiver], today: date) -> None:
        self._waivers = sorted(
            (waiver for waiver in waivers if waiver.expires >= today), key=lambda w: w.expires, reverse=True
        )
        self.accepted: list[Accepted] = []

    def __bool__(self) -> bool:
        return bool(self._waivers)

    def left(self, kind: str, items: Sequence[Item]) -> tuple[Item, ...]:
        return tuple(i for i in items if not self._accepts(kind, i, getattr(i, "column_name", None)))

    def gaps(self, coverage: Coverage) -> Coverage:
        """The score stays: an accepted gap is still not known."""
        remedies, gaps = self.left("gap", coverage.remedies), self.left("gap", coverage.gaps)
        return replace(coverage, remedies=remedies, gaps=gaps)

    def orphans(self, orphans: Orphans) -> Orphans:
        unread = []
        for table in self.left("orphan", orphans.unread_columns):
            if names := tuple(n for n in table.column_names if not self._accepts("orphan", table, n)):
                unread.append(replace(table, column_names=names, columns=len(names)))
        unwritten = self.left("orphan", orphans.unwritten_tables)
        return Orphans(unwritten, self.left("orphan", orphans.unread_tables), tuple(unread))

    def _accepts(self, kind: str, item: Item, column: str | None) -> bool:
        for waiver in self._waivers:
            if waiver.rule in (None, *_RULES.get(kind, (kind,))) and matches(
                waiver.name, item.table_name, column
            ):
                found = Accepted(
                    kind, item.system, item.table_name or "", column, waiver.reason, waiver.expires
                )
                self.accepted.append(found)
                return True
        return False
