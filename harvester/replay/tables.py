"""A table as the fold holds it: what each writer last put in."""

from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct, field

from harvester.lineage.compose import merge_flows
from harvester.lineage.model import Flow
from harvester.replay.events import HOUR, SECOND
from harvester.replay.table_lineage import (
    Content,
    is_copy,
    is_unresolved,
    pass_through,
    renamed_column,
    tables_read,
    through,
    without_constants,
)

_SAME_RUN_FOR_SURE = 30 * SECOND
DBT_MODELS = ("model.", "snapshot.")
PIPE = "pipe"  # the verb of a share that goes on feeding a table, however often that is emptied
GENERATED = "generated"  # that of generated columns, which last until the table is made anew


class Sighting(NamedTuple):
    at: int
    query_id: str
    user_name: str | None
    writer: str | None


class Share(NamedTuple):
    """What one statement contributes."""

    content: Content
    seen: Sighting
    verb: str
    session: str
    run_id: str | None
    lasting: bool
    origin: str
    overwrites: tuple[str, ...] = ()
    started_at: int | None = None


Shares = dict[str, Share]  # by writer and shape, the latest last


class Table(Struct):
    shares: Shares = field(default_factory=dict)
    kind: str = "table"
    hidden: bool = False
    becomes: str | None = None
    # While it is hidden: the last name that it was shown under, and the tables that follow it from there.
    shown_as: str | None = None
    followers: list[str] = field(default_factory=list)

    @property
    def is_view(self) -> bool:
        return self.kind in ("view", "materialized_view")

    def reads(self, name: str) -> bool:
        return any(name in tables_read(*share.content) for share in self.shares.values())

    def content(self, name: str) -> Content:
        shares = sorted(self.shares.values(), key=lambda share: share.verb == GENERATED)
        return _flattened(name, tuple((share.content, share.overwrites) for share in shares))

    def with_verb(self, verb: str) -> Shares:
        return {key: share for key, share in self.shares.items() if share.verb == verb}


@lru_cache(maxsize=4096)
def _flattened(name: str, writes: tuple[tuple[Content, tuple[str, ...]], ...]) -> Content:
    """All writes as one, with what the table read from itself traced to the earlier ones."""
    total = Content()
    for content, overwrites in writes:
        if name in tables_read(*content):
            content = through(content, ((name, total),))
        for column in overwrites:
            total = renamed_column(total, column, None)
        total = total.joined(content) if total.flows or total.doubts else content
    return total


def earlier_runs(shares: Shares, new: Share) -> list[str]:
    """The shares of a writer that its new statement supersedes."""
    if not new.seen.writer:
        return _with_other_constants(shares, new)
    own = {key: share for key, share in shares.items() if share.seen.writer == new.seen.writer}
    if not own:
        return []
    if is_unresolved(new.content):
        own = {key: share for key, share in own.items() if is_unresolved(share.content)}
    if new.run_id:
        return [key for key, share in own.items() if share.run_id != new.run_id]
    ended = [share for share in own.values() if not _is_same_run(share, new)]
    if not ended:
        return []
    # The new run may show itself only at its second statement, as in dbt's DELETE and INSERT.
    is_new_session = all(share.session != new.session for share in ended)
    return [key for key, share in own.items() if not (is_new_session and share.session == new.session)]


def _with_other_constants(shares: Shares, new: Share) -> list[str]:
    """A statement whose constants were edited is the same writer. Within an hour, both may be one job's."""
    flows, before = new.content.flows, new.seen.at - HOUR
    return [
        key
        for key, old in shares.items()
        if (old.seen.writer, old.verb, len(old.content.flows)) == (None, new.verb, len(flows))
        and old.seen.at <= before
        and old.content.flows != flows
        and without_constants(old.content.flows) == without_constants(flows)
    ]


def _is_same_run(old: Share, new: Share) -> bool:
    """The log does not say where a run starts. One seldom repeats a verb on a table, or changes session."""
    elapsed = (new.started_at or new.seen.at) - old.seen.at
    if old.run_id or elapsed > HOUR:
        return False
    is_repeat = old.verb == new.verb
    if (new.seen.writer or "").startswith(DBT_MODELS) and {old.verb, new.verb} <= {
        "create",
        "insert",
        "merge",
    }:
        # A dbt run has one such statement. A hook may insert rows of its own, but hardly merges any.
        is_repeat = _reads_tables(old) == _reads_tables(new)
        if is_repeat and new.verb == "merge" and old.verb != "insert":
            return False
    if is_repeat:
        return old.session == new.session and elapsed < _SAME_RUN_FOR_SURE
    return old.session == new.session or elapsed < 10 * _SAME_RUN_FOR_SURE


def _reads_tables(share: Share) -> bool:
    return bool(share.content.doubts or tables_read(*share.content))


def inherit(name: str, old: Shares, new: Shares) -> Shares:
    """The shares of a table that was rebuilt from the old holder of its name."""
    reading = [
        flow
        for share in new.values()
        if name in tables_read(*share.content)
        for flow in share.content.flows
        if flow.source_table == name and flow.kind == "direct"
    ]
    if not reading:
        return new
    if new.keys() <= old.keys():
        # The same rebuild again has been applied already: its expressions must not nest deeper each run.
        reading = [_as_copy(flow) if flow.source_column == flow.column else flow for flow in reading]
    shares: Shares = {}
    for key, share in old.items():
        content = _inherited(reading, share.content)
        if content.flows or content.doubts:
            shares[key] = share._replace(content=content, overwrites=())
    traced = {flow.column for share in shares.values() for flow in share.content.flows}
    for key, share in new.items():
        rest = frozenset(flow for flow in share.content.flows if not _is_replaced(flow, name, traced))
        content = Content(rest, share.content.doubts)
        shares[key] = share._replace(
            content=content.joined(shares.pop(key).content) if key in shares else content
        )
    return shares


def _as_copy(flow: Flow) -> Flow:
    return flow._replace(transform="identity", expression=None)


def _is_replaced(flow: Flow, name: str, traced: set[str | None]) -> bool:
    """A flow from the old table stays only where it says something that nothing else does."""
    if flow.source_table != name or flow.kind != "direct":
        return False
    return is_copy(flow) or (flow.column in traced and flow.source_column is not None)


def _inherited(reading: list[Flow], old: Content) -> Content:
    if any(flow.source_column is None and flow.column is None for flow in reading):
        return old  # a star over columns that we do not know
    written = {flow.column.lower() for flow in old.flows if flow.column}
    whole = {flow for flow in old.flows if flow.column is None and flow.kind != "indirect"}
    reading = [flow for flow in reading if flow.source_column]
    known = [
        flow._replace(evidence="both") for flow in reading if (flow.source_column or "").lower() in written
    ]
    if not known and not whole and not old.doubts:
        return Content()
    flows = pass_through(known, old).flows | whole
    return Content(merge_flows(flows), pass_through(reading, old).doubts)
