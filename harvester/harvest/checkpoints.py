"""A system's checkpoints in the lake. Most hold only what differs from the one before."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from harvester.harvest.facts import ALWAYS, NEVER, Facts, StoredCheckpoint, as_time
from harvester.lake.transaction import Transaction
from harvester.replay.events import DAY, HOUR, Checkpoint, LoggedQuery, Marker
from harvester.replay.saved import Differences, Entry, Saved, entry_of, unpacked
from harvester.sql_files import literal

_MISSED = "missed"  # the part with the time at which each name was first looked for in vain
_LATE_HOURS = (28, 8, 4, 2, 1)  # rows come late: Snowflake's ACCESS_HISTORY by up to three hours
_KEPT = 2 * DAY
_LONGEST_CHAIN = 3  # times the bytes of the whole checkpoint that it starts from
_SCHEMA = pa.schema(
    {"at": pa.int64(), "is_whole": pa.bool_(), "part": pa.string(), "name": pa.string()}
    | {"body": pa.large_binary(), "note": pa.binary(), "size": pa.int64()}
)


def due(log_to: int, since: int) -> list[Checkpoint]:
    """One at the end of the log, and a few before it for the rows that come late."""
    if log_to == ALWAYS:
        return []
    times = [*((log_to // HOUR - hours) * HOUR for hours in _LATE_HOURS), log_to + 1]
    return [Checkpoint(at) for at in times if at > since]


def with_last(
    events: Iterable[LoggedQuery | Marker], checkpoints: list[Checkpoint]
) -> Iterator[LoggedQuery | Marker]:
    """Adds a checkpoint after everything. The next replay compares itself with that."""
    last = None
    for last in events:
        yield last
    if last and not isinstance(last, Checkpoint):
        checkpoints.append(Checkpoint(last.at + 1))
        yield checkpoints[-1]


def first_missed(saved: Saved, names: Iterable[str]) -> int:
    missed = saved.get(_MISSED, {})
    return min((unpacked(missed[name], int) for name in names if name in missed), default=NEVER)


def store(
    txn: Transaction,
    facts: Facts,
    kept: list[StoredCheckpoint],
    start: Saved,
    new: list[Checkpoint],
    missed: dict[str, int],
    log_to: int,
) -> Saved:
    """In place of those after the kept ones, which were made without the new facts. Gives the last state."""
    state = {part: dict(entries) for part, entries in start.items()}
    since = kept[-1].at if kept else ALWAYS
    wholes = [found.at for found in kept if found.is_whole]
    chain = [found.size for found in kept if found.at >= wholes[-1]]
    # Those after the end of the log are made again by the next harvest, so they get a file of their own.
    lasting, passing = list[tuple[object, ...]](), list[tuple[object, ...]]()
    for checkpoint in new:
        known = state.get(_MISSED, {})
        checkpoint.differences[_MISSED] = {
            name: entry_of(at) for name, at in missed.items() if at < checkpoint.at and name not in known
        }
        differences = _apply(checkpoint.differences, state)
        is_whole = not chain or (checkpoint is new[0] and sum(chain) > _LONGEST_CHAIN * chain[0])
        stored = state if is_whole else differences
        own = [
            (checkpoint.at, is_whole, part, name, *(entry or (None, None)), None)
            for part, entries in stored.items()
            for name, entry in entries.items()
        ]
        size = sum(len(entry.body) for entries in stored.values() for entry in entries.values() if entry)
        rows = lasting if checkpoint.at <= log_to + 1 else passing
        rows += [(checkpoint.at, is_whole, None, None, None, None, size), *own]
        chain = [size] if is_whole else [*chain, size]
    system, after = facts.system.name, None if since == ALWAYS else as_time(since + 1)
    txn.replace("checkpoints", _registered(txn, lasting, facts.cache_key), system, after)
    if passing:
        txn.append("checkpoints", _registered(txn, passing, facts.cache_key), system)
    txn.db.unregister("new_checkpoints")
    if len(old := [at for at in wholes if at <= since - _KEPT]) > 1:
        txn.delete("checkpoints", "true", system, as_time(old[-1]))
    return state


def _registered(txn: Transaction, rows: list[tuple[object, ...]], engine: str) -> str:
    columns = list(zip(*rows, strict=True)) or [()] * len(_SCHEMA)
    txn.db.register("new_checkpoints", pa.table(list(map(list, columns)), schema=_SCHEMA))
    return (
        f'SELECT {literal(engine)} AS engine, make_timestamptz("at") AS effective_at, * EXCLUDE ("at") '
        "FROM new_checkpoints"
    )


def _apply(differences: Differences, state: Saved) -> Differences:
    """Gives those that did change it."""
    applied: Differences = {}
    for part, entries in differences.items():
        own = state.setdefault(part, {})
        applied[part] = {name: entry for name, entry in entries.items() if own.get(name) != entry}
        for name, entry in applied[part].items():
            if entry:
                own[name] = entry
            else:
                del own[name]
    return applied


def differing(old: Saved, new: Saved, parts: Iterable[str]) -> set[str]:
    """The names whose entries differ in any of the parts."""
    pairs: Iterable[tuple[dict[str, Entry], dict[str, Entry]]] = (
        (old.get(part, {}), new.get(part, {})) for part in parts
    )
    return {name for a, b in pairs for name in a.keys() | b.keys() if a.get(name) != b.get(name)}
