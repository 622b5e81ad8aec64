"""SQL that has not run: what `explain` and `check` are given."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from harvester.errors import HarvesterError
from harvester.harvest.statements import Defaults
from harvester.records import Catalog, Notice, Projects, Pull, Script, Scripts, Statements
from harvester.settings import read_settings
from harvester_connectors.files.connector import FilesConnector, FilesSettings
from harvester_connectors.files.input_file import piped_text

_STANDARD_INPUT = "-"


def words_of(sql: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+|[<>]=?", sql.lower()))


@dataclass(frozen=True, slots=True)
class DataTest:
    """A dbt test as the change leaves it. One that is removed has no words."""

    words: frozenset[str] | None  # of its SQL, if that was compiled
    columns: tuple[tuple[str, str], ...]  # those that it is about, with their tables
    may_name: tuple[tuple[str, str], ...] = ()  # if it is about a whole table: that, with each of its words


@dataclass(slots=True)
class Proposal:
    scripts: list[Script] = field(default_factory=list)  # each replaces the lake's writer of its name
    retired: list[str] = field(default_factory=list)  # writers that go away
    catalogs: list[Catalog] = field(default_factory=list)  # schemas to use before the lake's
    projects: list[Projects] = field(default_factory=list)  # each replaces the BI project of its name
    system: str | None = None
    dialect: str | None = None
    looks_like: str | None = None  # the dialect that the files show
    defaults: Defaults = field(default_factory=Defaults)
    with_results: bool = False  # also trace the columns of plain queries
    tests: dict[str, DataTest] = field(default_factory=dict)  # by writer
    left_out: dict[str, str] = field(default_factory=dict)  # by table: its source that was not compiled
    unseen: list[str] = field(default_factory=list)  # the tables of those, where it cannot be put back
    in_two_forms: list[str] = field(default_factory=list)  # writers whose first build lacks some filters
    # By table: the columns that its key and its `is_incremental()` parts may name, with their tables.
    needs: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    keeping_columns: set[str] = field(default_factory=set)  # tables that dbt adds to, and never alters
    unchanged: set[str] = field(default_factory=set)  # writers whose SQL is as the lake has it


def read_proposal(
    paths: Sequence[str | Path],
    catalogs: Sequence[str | Path] = (),
    encoding: str | None = None,
    with_projects: bool = False,
    sql: str | None = None,
) -> Proposal:
    proposal = Proposal()
    if sql and sql.strip():
        proposal.scripts.append(Script("sql", sql.encode(errors="replace").decode()))
    files = [path for path in paths if str(path) != _STANDARD_INPUT]
    if len(files) < len(paths):
        options = read_settings(FilesSettings, {"encoding": encoding}).options
        proposal.scripts.append(Script("stdin", piped_text("The input", sys.stdin.buffer.read(), options)))
    batches = (
        FilesConnector.of_arguments(files, catalogs, encoding=encoding).pull(Pull(datetime.now(UTC)))
        if files or catalogs
        else ()
    )
    for batch in batches:
        if isinstance(batch, Scripts):
            proposal.scripts += batch.scripts
            proposal.looks_like = batch.dialect or proposal.looks_like
        elif isinstance(batch, Catalog):
            proposal.catalogs.append(batch)
        elif isinstance(batch, Projects) and with_projects:
            proposal.projects.append(batch)
        elif isinstance(batch, Notice) and batch.failed:  # what was not read cannot pass
            raise HarvesterError(batch.message, batch.remedy or "Mend it.")
        elif isinstance(batch, Statements):
            raise HarvesterError("That is a query log, and not SQL.", "Read it with `harvester harvest`.")
    if not (proposal.scripts or proposal.projects):
        raise HarvesterError("There is no SQL in what was given.", "Give .sql files, or a folder of them.")
    return proposal
