"""What a scan of tokens knows of where it stands."""

from dataclasses import dataclass, field
from typing import NamedTuple

from harvester.masking.literals import Use


@dataclass(slots=True)
class Frame:
    """The inside of a pair of brackets, or a statement's top level."""

    start: int
    opener: str = ""  # the word before the parenthesis, or the bracket
    is_query: bool = False  # clauses start here, as they do not in `extract(day from x)`
    clause: str = ""  # select, set, from, filter, by, values, drop, or empty
    argument: int = 0
    querying: bool = False  # within a query or a change of rows, as against DDL and options
    filtering: bool = False  # within a filter, at any depth
    in_values: bool = False
    subscript: bool = False
    pivoting: bool = False
    use: Use | None = None  # of every literal here
    # The frame whose current select item or assignment this is part of, and the one that it falls back to.
    owner: "Frame | None" = None
    outer_owner: "Frame | None" = None
    item_start: int = 0
    constants: list[int] | None = None  # of the current item


class TableName(NamedTuple):
    start: int
    end: int
    written: bool


class Item(NamedTuple):
    """A select item or an assignment that holds constants."""

    start: int
    end: int
    assigns: bool
    constants: list[int]


@dataclass(slots=True)
class Statement:
    start: int
    verb: str
    end: int = 0
    kind: str = ""  # of the object that it creates, alters or drops
    writes: bool = False
    merges: bool = False  # or inserts into several tables: its VALUES may read columns
    defines_view: bool = False
    expires: bool = False
    language: str = "SQL"
    top: int | None = None  # the place of the number after TOP, which matters once INTO has come
    object_end: int | None = None  # the last token of the latest `to_jsonb(t)` or `to_jsonb(t) - 'key'`
    tables: list[TableName] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    lists: list[tuple[int, int]] = field(default_factory=list)  # the brackets of each IN list and array
    rows: list[tuple[int, int]] = field(default_factory=list)  # and of each row of VALUES
