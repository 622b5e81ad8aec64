"""What users run again and again: the jobs that have started to fail, and the readers of what is gone."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from harvester.lake.reader import Reader
from harvester.names import last_part, plain
from harvester.phrases import counted
from harvester.questions.environments import development_tables
from harvester.questions.records import Place, query_rows
from harvester.questions.report.answer import Failure, LostReader

_rows = partial(query_rows, __file__, "jobs.sql")


class FailedJob(NamedTuple):
    failure: Failure
    reads: list[Place]  # in its last good run


class Jobs:
    """A reader holds one such set at a time."""

    def __init__(self, reader: Reader) -> None:
        self.development = development_tables(reader)
        self.readers: dict[tuple[Place, str], list[LostReader]] = defaultdict(list)  # by place and change
        self.failed: list[FailedJob] = []  # oldest first
        [(in_log, in_tests)] = _rows(reader, "any_trouble")
        if in_log:
            _rows(reader, "jobs")
            for system, table, column, change, *who in _rows(reader, "readers"):
                self.readers[Place(system, table, column), change].append(LostReader(*who))
            self.failed = list(self._failed(reader))
        if in_tests:
            self.failed += self._failed_tests(reader)
            self.failed.sort(key=lambda job: (job.failure.at, job.failure.writer or ""))

    def _failed_tests(self, reader: Reader) -> Iterator[FailedJob]:
        for system, table, test, first, last, times, rows, passed in _rows(reader, "failed_tests"):
            if (system, table) not in self.development:
                error = counted(rows, "bad row") if rows else "see dbt's results"
                failure = Failure(system, table, "test", None, test, first, last, times, None, error, passed)
                yield FailedJob(failure, [Place(system, table)])

    def _failed(self, reader: Reader) -> Iterator[FailedJob]:
        rows = _rows(reader, "failures")
        for system, user, writer, writes, reads, places, stopped, *run in rows:
            first, last, times, query_id, error, worked = run
            tables = [name for name in writes or reads if (system, name) not in self.development]
            if not tables:
                continue
            # Of a query's tables, the one that its error names.
            table = max(tables, key=lambda name: plain(last_part(name)) in (error or "").lower())
            also = tuple(name for name in (*writes, *stopped) if name != table)
            kind = "write" if writes else "read"
            failure = Failure(
                system, table, kind, user, writer, first, last, times, query_id, error, worked, also
            )
            yield FailedJob(failure, [Place(system, *place) for place in places])
