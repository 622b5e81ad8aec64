"""Times that cannot be right, such as a mistyped year. Such a row is kept as a gap with no time."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from harvester.harvest.facts import as_time, microseconds
from harvester.lake.transaction import Transaction
from harvester.lineage.reasons import REASONS
from harvester.masking.shaper import LOGIC_ID_LENGTH
from harvester.records import DECLARED_EDGES, Declarations, Notice, with_all_columns
from harvester.replay.events import DAY, HOUR
from harvester.sql_files import load_queries

_POSSIBLE = microseconds(datetime(1900, 1, 2, tzinfo=UTC)), microseconds(datetime(3000, 1, 1, tzinfo=UTC))
_EARLY = microseconds(datetime(1971, 1, 1, tzinfo=UTC))  # what is left of a zero, or of a wrong unit
_AHEAD = DAY  # a wrong time zone puts a row ahead of the clock by less
# A log that runs on past the clock with no longer pause says that the clock is wrong.
_LONGEST_PAUSE = 3 * DAY
_LONGEST_PAUSE_IF_ALL_AHEAD = 365 * DAY


def set_strays_aside(txn: Transaction, system: str, now: datetime) -> bool:
    """Of the incoming rows and the stored ones. Gives whether a stored one changed."""
    db, values, ahead = txn.db, {"system": system}, microseconds(now) + _AHEAD
    sql = load_queries(__file__, "strays.sql")
    [(first, last)] = db.execute(sql["extent"].format(systems=txn.scan("systems", system)), values).fetchall()
    if first is None or (first >= _EARLY and last <= ahead):
        return False
    runs = txn.scan("runs", system)
    bounds = {"possible_from": _POSSIBLE[0], "possible_until": _POSSIBLE[1], "early": _EARLY, "ahead": ahead}
    times = db.execute(sql["times"].format(runs=runs), values | bounds | {"hour": HOUR}).fetchall()
    first, last = _believable(times, ahead)
    db.execute(sql["find"].format(runs=runs, length=LOGIC_ID_LENGTH), values | {"first": first, "last": last})
    db.execute(sql["add_shapes"].format(shapes=txn.scan("shapes")))
    # After all of the log, so that no earlier statement ends its gap.
    db.execute(sql["redate"], {"at": as_time(last) if last > ahead else now})
    db.execute(sql["redate_incoming"])
    has_stored = bool(db.execute(f"FROM ({sql['stored']}) LIMIT 1").fetchall())
    if has_stored:
        txn.upsert("runs", sql["stored"], system, "position")
    return has_stored


def without_stray_events(
    txn: Transaction, given: Declarations, now: datetime
) -> tuple[Declarations, list[Notice]]:
    """Declared lineage has no replay to make a gap in, so its strays are left out and named."""
    ahead = microseconds(now) + _AHEAD
    times = with_all_columns(given.edges, DECLARED_EDGES)["at"].cast(pa.int64()).to_pylist()
    if all(at is None or _EARLY <= at <= ahead for at in times):
        return given, []
    stored = f"SELECT DISTINCT epoch_us(effective_at) FROM {txn.scan('declarations')} WHERE document IS NULL"
    known = {*times, *(at for (at,) in txn.db.execute(stored).fetchall())}
    possible = sorted(at for at in known if at is not None and _POSSIBLE[0] <= at <= _POSSIBLE[1])
    first, last = _believable([(at, 1) for at in possible], ahead)
    kept = [at is None or first <= at <= last for at in times]
    rows = with_all_columns(given.edges, DECLARED_EDGES).filter([not keep for keep in kept])
    remedy = REASONS["stray_time"].remedy
    return replace(given, edges=given.edges.filter(kept)), [
        Notice(
            f"An event of {writer or 'a dataset'} has a stray time, and is left out.",
            remedy,
            "stray_time",
            table,
        )
        for writer, table in dict.fromkeys(
            zip(rows["writer"].to_pylist(), rows["target_table"].to_pylist(), strict=True)
        )
        if table
    ]


def _believable(times: Sequence[tuple[int, int]], ahead: int) -> tuple[int, int]:
    """The period that is no stray. `times` are in order, each with a number of rows. Most rows are right."""
    total = sum(count for _, count in times)
    is_all_early = 2 * sum(count for at, count in times if at < _EARLY) > total
    is_all_ahead = 2 * sum(count for at, count in times if at > ahead) > total
    longest_pause = _LONGEST_PAUSE_IF_ALL_AHEAD if is_all_ahead else _LONGEST_PAUSE
    last, left = 0, total
    for at, count in times:
        if at > ahead and at - last > longest_pause and 2 * left <= total:
            break
        last, left = at, left - count
    return _POSSIBLE[0] if is_all_early else _EARLY, max(last, ahead)
