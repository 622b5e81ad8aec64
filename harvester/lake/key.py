"""The lake's key."""

from typing import NamedTuple

from harvester.lake.store import Store


class Key(NamedTuple):
    id: int  # 16 bits that tell keys apart, and may be stored
    secret: str


def key_of(store: Store) -> Key:
    return Key(1, "")
