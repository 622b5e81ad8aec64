"""The replay's state between harvests. It is kept by table, and only what a replay uses is unpacked."""

import zlib
from collections.abc import Callable, Iterator, MutableMapping
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast, overload

import msgspec

_V = TypeVar("_V")
_D = TypeVar("_D")
_ABSENT: Any = object()


class Entry(NamedTuple):
    body: bytes
    note: bytes | None = None  # the little that is asked of every entry: see `Shelf.notes`


Saved = dict[str, dict[str, Entry]]  # by part and name
Differences = dict[str, dict[str, Entry | None]]  # None for an entry that is gone


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind)


def _packed(raw: bytes) -> bytes:
    return zlib.compress(raw, 1)


def unpacked(entry: Entry, kind: type[_V]) -> _V:
    return cast(_V, _decoder(cast(Any, kind)).decode(zlib.decompress(entry.body)))


def entry_of(value: object) -> Entry:
    return Entry(_packed(msgspec.msgpack.encode(value)))


def restored(saved: Saved, part: str, kind: type[_V]) -> _V:
    """A part that is saved as one value, with `Checkpoint.save`. If it never was, the empty one."""
    return unpacked(saved[part][""], kind) if part in saved else kind()


class Shelf(MutableMapping[str, _V]):
    """A part of the state with a value for each table. Take a value again after a checkpoint to change it."""

    def __init__(self, saved: Saved, part: str, kind: Any, note: Callable[[_V], Any] | None = None) -> None:
        self._part, self._kind, self._note = part, kind, note
        self._entries = dict(saved.get(part, ()))  # as of the last checkpoint
        self._used: dict[str, _V] = {}  # since then
        self._idle: dict[str, _V] = {}
        self._gone: set[str] = set()

    @overload
    def get(self, name: str, /) -> _V | None: ...
    @overload
    def get(self, name: str, default: _D, /) -> _V | _D: ...
    def get(self, name: str, default: object = None, /) -> object:
        if name in self._used:
            return self._used[name]
        if name not in self._entries:
            return default
        value = self._idle.pop(name) if name in self._idle else unpacked(self._entries[name], self._kind)
        self._used[name] = value
        return value

    def __getitem__(self, name: str) -> _V:
        value: _V = self.get(name, _ABSENT)
        if value is _ABSENT:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: _V) -> None:
        self._used[name] = value

    def __delitem__(self, name: str) -> None:
        if name in self._entries:
            self._gone.add(name)
        for values in (self._used, self._idle, self._entries):
            values.pop(name, None)

    def __contains__(self, name: object) -> bool:
        return name in self._used or name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter([*self._entries, *(name for name in self._used if name not in self._entries)])

    def __len__(self) -> int:
        return len(self._entries.keys() | self._used.keys())

    def notes(self) -> list[tuple[str, Any]]:
        """The note of each value that has one, with nothing unpacked. Its tuples may come as lists."""
        assert self._note
        kept = (
            (name, msgspec.msgpack.decode(entry.note))
            for name, entry in self._entries.items()
            if entry.note and name not in self._used
        )
        fresh = ((name, self._note(value)) for name, value in self._used.items())
        return [*kept, *(found for found in fresh if found[1] is not None)]

    def save(self, differences: Differences) -> None:
        """Add what has changed since the last checkpoint."""
        changed: dict[str, Entry | None] = dict.fromkeys(self._gone)
        for name, value in self._used.items():
            raw, old = msgspec.msgpack.encode(value), self._entries.get(name)
            if not (old and self._is_same(zlib.decompress(old.body), raw)):
                note = self._note and self._note(value)
                entry = Entry(_packed(raw), None if note is None else msgspec.msgpack.encode(note))
                changed[name] = self._entries[name] = entry
        differences[self._part] = changed
        self._idle |= self._used
        self._used, self._gone = {}, set()

    def _is_same(self, old: bytes, new: bytes) -> bool:
        """Each process has its own order for a set."""
        decode = _decoder(self._kind).decode
        return old == new or (len(old) == len(new) and decode(old) == decode(new))
