"""What to do about a finding: a command to copy, and the place to look at in the graph."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from harvester.names import is_location
from harvester.outputs.graph.address import ALL_GAPS, address
from harvester.outputs.terminal import safe_line
from harvester.questions.coverage import OtherGap
from harvester.questions.records import Place
from harvester.questions.report.answer import Anomaly, Break, Drift, Report, UntaggedCopy
from harvester.sql_files import literal

GRAPH = "lineage.html"
_MARKDOWN_ACTIVE = "`|<"  # in a code span within a table
_SHELL_ACTIVE = re.compile(r'["$\\!]')  # between double quotes


@dataclass(frozen=True, slots=True)
class Step:
    purpose: str
    command: str
    link: str = ""


@dataclass(frozen=True, slots=True)
class Steps:
    report: Report
    lake: Sequence[str] = ()  # the options that find the report's lake,
    moment: Sequence[str] = ()  # and its time
    has_graph: bool = False

    def of_break(self, cause: Break) -> Step:
        place = Place(cause.system, cause.table_name, cause.column_name)
        if cause.change.endswith("renamed") and cause.after:  # its edges went with it
            place = place._replace(**{"column_name" if cause.column_name else "table_name": cause.after})
        return self.impact(place)

    def of_anomaly(self, anomaly: Anomaly) -> Step:
        after = anomaly.at + timedelta(minutes=1)
        at = () if anomaly.kind in ("late", "emptied") else ("--at", _time(after))
        return self.why(Place(anomaly.system, anomaly.table_name), *at)

    def of_drift(self, line: Drift) -> Step:
        since = self.report.period_from if line.at is None else line.at - timedelta(minutes=1)
        if line.change == "routine_redefined":
            link = self._link(address(line.system, routine=line.table_name, since=since))
            return Step("See the changes", self._command("diff", _time(since)), link)
        place = Place(line.system, line.table_name, line.column_name, line.field)
        return Step(
            "See what it reaches", self._asking("impact", place), self._link(address(*place, since=since))
        )

    def of_copy(self, copy: UntaggedCopy) -> Step:
        command = self._command("audit", copy.source, *self._system(Place(copy.source_system, copy.source)))
        place = address(copy.system, copy.table_name, copy.column_name, copy.field)
        return Step("See who read it", command, self._link(place))

    def of_gap(self, gap: OtherGap) -> Step:
        table = f"= {literal(gap.table_name)}" if gap.table_name else "IS NULL"
        query = f"FROM gaps WHERE table_name {table} AND reason = {literal(gap.reason)}"
        # That of a source may name a whole schema.
        view = address(gap.system, gap.table_name) if gap.table_name and gap.affects != "source" else ALL_GAPS
        return Step("See each gap", self._command("sql", query), self._link(view))

    def impact(self, place: Place) -> Step:
        return Step("See what depends on it", self._asking("impact", place), self._link(address(*place)))

    def upstream(self, place: Place) -> Step:
        return Step("See what is known", self._asking("upstream", place), self._link(address(*place)))

    def why(self, place: Place, *options: str) -> Step:
        return Step("Find the cause", self._asking("why", place, *options), self._link(address(*place)))

    def coverage(self) -> Step:
        return Step("See the remedies", self._command("coverage"))

    def doctor(self) -> Step:
        return Step("Check it", _line("doctor", *self.lake))

    def _asking(self, command: str, place: Place, *options: str) -> str:
        return self._command(command, place.name, *options, *self._system(place))

    def _system(self, place: Place) -> tuple[str, ...]:
        is_plain = self.report.systems == (place.system,) or is_location(place.table_name)
        return () if is_plain else ("--system", place.system)

    def _command(self, command: str, argument: str = "", *options: str) -> str:
        options = (*options, *self.lake, *self.moment)
        if argument.startswith("-"):
            return _line(command, *options, "--", argument)
        return _line(command, *filter(None, [argument]), *options)

    def _link(self, view: str) -> str:
        return GRAPH + view if self.has_graph else ""


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M}"


def _line(*words: str) -> str:
    return " ".join(["harvester", *map(quoted, words)])


def quoted(word: str) -> str:
    """One word to a shell, on one line, with nothing that a terminal or Markdown would act on."""

    def is_active(character: str) -> bool:
        return character in _MARKDOWN_ACTIVE or safe_line(character) != character

    def in_bytes(character: str) -> str:
        return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))

    if any(map(is_active, word)):
        return "$'{}'".format("".join(in_bytes(c) if is_active(c) or c in "'\\!" else c for c in word))
    return f'"{word}"' if "'" in word and not _SHELL_ACTIVE.search(word) else shlex.quote(word)
