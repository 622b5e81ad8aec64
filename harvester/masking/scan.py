"""One pass over a skeleton's tokens, which follows its brackets and clauses in place of a parser."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking import naming
from harvester.masking.literals import OBJECT_BUILDERS, Use
from harvester.masking.stream import (
    LAST_LITERAL,
    LOCATION,
    NUMBER,
    QUOTE_CLOSE,
    QUOTE_OPEN,
    STRING,
    Frame,
    Item,
    Statement,
    Stream,
    TableName,
    is_name,
)
from harvester.scripts.lexer import MODIFIERS

_BEFORE_NAME = words("IF NOT EXISTS ONLY LATERAL TABLE INTO OVERWRITE IGNORE")
_ROWS_AS_JSON = OBJECT_BUILDERS | words("TO_JSON TO_JSONB ROW_TO_JSON")
_LISTS = ("IN", "[")
_GROUPINGS = words("ROLLUP CUBE SETS BY , (")
_DATE_MAKERS = words(
    """DATE TIME DATETIME MAKE_DATE MAKE_TIME MAKE_TIMESTAMP DATE_FROM_PARTS TIME_FROM_PARTS
    TIMESTAMP_FROM_PARTS DATEFROMPARTS"""
)
# These bound what is read twice, so that time stays linear whatever the text.
_DEEPEST_LOOK = 100
_DEEPEST_LIST = 8
_LONGEST_PHRASE = 40

_NOT_A_VERB_AFTER = words("FOR ON KEY GRANT REVOKE BEFORE AFTER OF OR , . :")


class Quoted(NamedTuple):
    """Where a quoted name stands: its `Frame`, as it was there."""

    start: int
    opener: str
    clause: str
    querying: bool
    in_values: bool


class Scan:
    """Finds the statements, their tables and select items, and what each literal is for."""

    def __init__(self, stream: Stream, lexicon: Lexicon, notes_quotes: bool = False) -> None:
        self.stream = stream
        self.statements: list[Statement] = []
        self.uses: dict[int, Use | None] = {}  # by the place of each literal
        self.in_views: set[int] = set()
        self.in_filters: list[int] = []  # and joins
        self.in_queries: dict[int, str] = {}  # with the call that holds each
        self.quoted: dict[int, Quoted] = {}  # with `notes_quotes`
        self._keys = stream.keys
        self._lexicon = lexicon
        self._begin(0)
        handlers, last = self._HANDLERS, QUOTE_CLOSE if notes_quotes else LAST_LITERAL
        for index, key in enumerate(stream.keys[: len(stream.texts)]):
            if key in handlers:
                handlers[key](self, index)
            elif key < last:
                (self._quoted if key[0] == QUOTE_OPEN else self._literal)(index)
        self._finish(len(stream.texts))

    # Statements, brackets and literals

    def _begin(self, index: int) -> None:
        verb = self._keys[index]
        self._statement = Statement(index, verb, writes=verb in ("SET", "DECLARE", "LET", "UNLOAD", "EXPORT"))
        self._frame = Frame(index, is_query=True, querying=verb == "CALL")
        self._outer: list[Frame] = []

    def _finish(self, index: int) -> None:
        while self._outer:
            self._close(index)
        self._end_item(index)
        self._statement.end = index
        if index > self._statement.start:
            self.statements.append(self._statement)

    def _semicolon(self, index: int) -> None:
        self._finish(index)
        self._begin(index + 1)

    def _go(self, index: int) -> None:
        spaces = self.stream.spaces
        alone = "\n" in spaces[index] and ("\n" in spaces[index + 1] or not self._keys[index + 1])
        if alone and self._lexicon.scripting == "batches":
            self.stream.texts[index] = "\nGO\n"
            self._semicolon(index)

    def _literal(self, index: int) -> None:
        frame, statement = self._frame, self._statement
        if self.uses.get(naming.joined_to(self._keys, index)) in (Use.SQL, Use.CONTINUED):
            self.uses[index] = Use.CONTINUED
        elif index not in self.uses:
            self.uses[index] = naming.use_of(self.stream, index, frame, statement, self._lexicon)
        if self._keys[index - 1] == "-" and self.uses[index] is Use.PATH:
            statement.object_end = index
        elif self._keys[index][0] == NUMBER and naming.follows_top(self._keys, index):
            statement.top = index
        if not frame.querying:
            return
        self.in_queries[index] = frame.opener
        if frame.opener in _DATE_MAKERS:
            return
        if frame.filtering or frame.clause == "filter":
            self.in_filters.append(index)
        if statement.defines_view:
            self.in_views.add(index)
        elif (owner := frame.owner) and self._keys[index - 1] != "TOP":
            if owner.constants is None:
                owner.constants = []
            owner.constants.append(index)

    def _quoted(self, index: int) -> None:
        frame = self._frame
        self.quoted[index] = Quoted(frame.start, frame.opener, frame.clause, frame.querying, frame.in_values)

    def _open(self, index: int) -> None:
        outer, keys = self._frame, self._keys
        before = keys[index - 1]
        frame = self._push(index, "(" if before in ("[", "{") else before)
        if outer.clause == "from" and before in ("FROM", "JOIN", "USING", ",", "("):
            frame.is_query, frame.clause = True, "from"
            self._table(index + 1)
        elif (outer.clause == "by" and before in _GROUPINGS) or (before, keys[index - 2]) == (
            "ON",
            "DISTINCT",
        ):
            frame.clause = "by"
        elif outer.clause == "values" and self._statement.merges and not self._outer[1:]:
            self._clause(index, "select")
        elif before == "CHECK":
            frame.querying = True
        elif outer.pivoting and before == "IN":
            frame.use = Use.VERBATIM
        elif outer.use and before in ("(", ","):
            frame.use = outer.use
        frame.pivoting = before in ("PIVOT", "UNPIVOT") or (
            before == "NULLS" and keys[index - 3] == "UNPIVOT"
        )

    def _open_bracket(self, index: int) -> None:
        outer, keys = self._frame, self._keys
        before = keys[index - 1]
        frame = self._push(index, keys[index])
        if frame.opener == "[":
            frame.subscript = not self.stream.spaces[index] and (
                before in (")", "]", "}", ":") or is_name(before)
            )
            frame.subscript &= outer.opener not in ("{", "JSON_OBJECT") or before != ":"
            is_option = naming.is_location_option(keys[index - 2], outer, self._statement)
            if is_option or (before == "(" and outer.opener.startswith("READ_")):
                frame.use = Use.LOCATION
            elif (before, outer.opener) == ("(", "COLUMNS"):
                frame.use = Use.PATTERN

    def _push(self, index: int, opener: str) -> Frame:
        outer = self._frame
        self._outer.append(outer)
        frame = self._frame = Frame(index, opener)
        frame.querying, frame.filtering = outer.querying, outer.filtering or outer.clause == "filter"
        frame.in_values = outer.in_values or (outer.clause == "values" and not self._statement.merges)
        frame.owner = frame.outer_owner = outer.owner
        return frame

    def _close(self, index: int) -> None:
        if not self._outer:
            return
        frame = self._frame
        if frame.constants:
            self._end_item(index)
        self._frame = self._outer.pop()
        if (frame.opener in _ROWS_AS_JSON and not naming.holds_column(self.stream, frame)) or (
            self._statement.object_end == index - 1 and not is_name(frame.opener)
        ):
            casts = self._keys[index + 1 : index + 3] == ["::", "JSONB"]
            self._statement.object_end = index + 2 * casts
        if len(self._outer) > _DEEPEST_LOOK:
            return
        if self._frame.clause == "values":
            self._statement.rows.append((frame.start, index))
        elif frame.argument and frame.opener in _LISTS and not (frame.is_query or frame.use):
            depth = sum(outer.opener in _LISTS for outer in self._outer)
            if depth < _DEEPEST_LIST:
                self._statement.lists.append((frame.start, index))

    def _comma(self, index: int) -> None:
        frame = self._frame
        frame.argument += 1
        if frame.owner is frame:
            if frame.constants:
                self._end_item(index)
            frame.item_start = index + 1
        elif frame.clause in ("from", "drop"):
            self._table(index + 1, written=frame.clause == "drop")

    def _end_item(self, index: int) -> None:
        frame = self._frame
        if frame.constants and len(self._outer) <= _DEEPEST_LOOK:
            self._statement.items.append(
                Item(frame.item_start, index, frame.clause == "set", frame.constants)
            )
            frame.constants = None

    def _clause(self, index: int, clause: str) -> None:
        frame = self._frame
        self._end_item(index)
        frame.clause, frame.item_start, frame.owner = clause, index + 1, None
        if clause in ("select", "set") and not frame.filtering:
            frame.owner = frame.outer_owner or frame

    def _table(self, index: int, written: bool = False) -> None:
        keys, spaces = self._keys, self.stream.spaces
        last = index + _LONGEST_PHRASE
        while keys[index] in _BEFORE_NAME and keys[index + 1] != "(" and index < last:
            index += 1
        if (
            keys[index - 1] == "OVERWRITE"
            and "DIRECTORY" in keys[index : index + 1 + (keys[index] == "LOCAL")]
        ):
            return  # a path, and no table
        key = keys[index]
        if key[:1] == STRING and self._statement.verb != "PREPARE":
            self.uses[index] = Use.LOCATION
        elif key == "STDIN" or not (is_name(key) or key[:1] == LOCATION):
            return
        end = index + 1
        if self._lexicon.dashed_names or key[0] == LOCATION:
            while keys[end] not in ("", "(", ")", ",", ";") and not spaces[end] and end < last:
                if keys[end][0] == NUMBER:
                    self.uses[end] = Use.VERBATIM
                end += 1
        if written or keys[end] != "(" or key[0] == LOCATION:
            self._statement.tables.append(TableName(index, end, written))

    # Keywords

    def _select(self, index: int) -> None:
        frame = self._frame
        frame.is_query = frame.querying = True
        frame.use, frame.in_values = None, False
        self._clause(index, "select")

    def _from(self, index: int) -> None:
        frame, before = self._frame, self._keys[index - 1]
        frame.is_query |= before == "("
        if frame.is_query and before not in ("DISTINCT", "VALUES", "SYSTEM_TIME"):
            self._clause(index, "from")
            self._table(index + 1, written=before == "DELETE")

    def _join(self, index: int) -> None:
        keys, frame = self._keys, self._frame
        if frame.is_query and (frame.querying or keys[index] == "JOIN"):
            lists_columns = (
                keys[index + 1] == "(" and keys[index] == "USING" and keys[index + 3] in (",", ")")
            )
            self._clause(index, "filter" if lists_columns else "from")
            self._table(index + 1)

    def _filter(self, index: int) -> None:
        frame = self._frame
        if frame.is_query and self._keys[index - 1] != "DISTINCT":
            frame.querying |= self._keys[index] == "WHERE"
            self._clause(index, "filter")

    def _when(self, index: int) -> None:
        if self._statement.merges and (
            self._frame.clause == "values" or "MATCHED" in self._keys[index : index + 3]
        ):
            self._filter(index)

    def _by(self, index: int) -> None:
        if self._frame.is_query and self._keys[index - 1] in (
            "GROUP",
            "ORDER",
            "SORT",
            "CLUSTER",
            "DISTRIBUTE",
        ):
            self._clause(index - 1, "by")

    def _other_clause(self, index: int) -> None:
        if self._frame.is_query:
            self._clause(index, "")

    def _pipe(self, index: int) -> None:
        computes = self._keys[index + 1] in ("EXTEND", "AGGREGATE")
        self._frame.querying = True
        self._clause(index + computes, "select" if computes else "")

    def _values(self, index: int) -> None:
        frame = self._frame
        if frame.clause not in ("set", "select") and (frame.is_query or self._keys[index - 1] == "("):
            frame.is_query = frame.querying = True
            self._clause(index, "values")

    def _set(self, index: int) -> None:
        if self._frame.is_query and self._frame.querying:
            self._clause(index, "select" if self._keys[index - 1] == "|>" else "set")

    def _change(self, index: int) -> None:
        """INSERT, UPDATE, DELETE, MERGE or REPLACE, which are functions and privileges too."""
        keys, frame = self._keys, self._frame
        key, before = keys[index], keys[index - 1]
        if keys[index + 1] == "(" and before != "THEN":
            return
        if key == "REPLACE" and index != self._statement.start:
            return
        is_branch = (before == "THEN" and self._statement.merges) or keys[index + 1] == "SET"
        if is_branch or before in _NOT_A_VERB_AFTER:
            if frame.querying and (is_branch or before == "KEY"):
                self._clause(index, "set" if before == "KEY" else "")
            return
        frame.is_query = frame.querying = self._statement.writes = True
        self._statement.merges |= key == "MERGE" or keys[index + 1] in ("ALL", "FIRST")
        self._clause(index, "")
        if keys[index + 1] not in ("INTO", "TABLE", "ALL", "FIRST", "OR", "TOP"):
            self._table(index + 1, written=True)

    def _into(self, index: int) -> None:
        statement = self._statement
        if self._frame.clause == "select" and statement.top is not None:
            self.uses[statement.top] = Use.ZERO
        statement.writes = True
        self._other_clause(index)
        self._table(index + 1, written=True)

    def _define(self, index: int) -> None:
        """CREATE, ALTER, DROP or UNDROP."""
        keys, statement = self._keys, self._statement
        if self._outer or (
            statement.kind and self._lexicon.scripting != "batches" and statement.verb == "ALTER"
        ):
            return
        end = index + 1
        while keys[end] in MODIFIERS and end < index + _LONGEST_PHRASE:
            end += 1
        if keys[end] in ("ALGORITHM", "DEFINER", "SQL") and "VIEW" in keys[end : end + 16]:
            end = keys.index("VIEW", end)
        modifiers = keys[index + 1 : end]
        statement.kind, statement.writes = statement.kind or keys[end], True
        lasts = "TEMP" not in modifiers and "TEMPORARY" not in modifiers
        statement.defines_view = lasts and (keys[end] == "VIEW" or "DYNAMIC" in modifiers)
        self._frame.querying = False
        if keys[end] in ("TABLE", "VIEW"):
            self._clause(index, "drop" if keys[index] == "DROP" else "")
            self._table(end + 1, written=True)

    def _names_table(self, index: int) -> None:
        """A keyword that a table's name may follow in a statement that is not a query."""
        keys, statement = self._keys, self._statement
        key, before, first = keys[index], keys[index - 1], index == statement.start
        if key == "TRUNCATE" and keys[index + 1] != "(":
            statement.writes = True
            self._clause(index, "drop")
            self._table(index + 1, written=True)
        elif key == "COPY" and first:
            statement.writes = True
            if keys[index + 1] != "INTO":
                self._table(index + 1, written="FROM" in keys[index : index + 5000])
        elif (before, key) in (("RENAME", "TO"), ("SWAP", "WITH")):
            self._table(index + 1, written=True)
        elif key in ("CLONE", "COPY", "LIKE") and statement.verb == "CREATE" and not self._frame.querying:
            if keys[index + 1] != "GRANTS":
                self._table(index + 1)
        elif key == "TABLE" and (first or before in ("AS", "DESC", "DESCRIBE", "INSERT", "REFRESH")):
            self._table(index + 1, written=before in ("INSERT", "REFRESH"))

    def _option(self, index: int) -> None:
        key, statement = self._keys[index], self._statement
        statement.expires |= key == "EXPIRATION_TIMESTAMP"
        statement.writes |= key == ":="
        if key == "LANGUAGE" and not self._frame.querying:
            statement.language = self._keys[index + 1]
        elif key in ("PIVOT", "UNPIVOT") and self._keys[index - 1] in ("", "(", ";", "AS", ")"):
            self._frame.pivoting = self._keys[index + 1] not in ("(", "INCLUDE", "EXCLUDE")

    _HANDLERS: ClassVar[dict[str, Callable[["Scan", int], None]]] = {
        key: handler
        for handler, keys in (
            (_semicolon, ";"),
            (_go, "GO"),
            (_open, "("),
            (_open_bracket, "[ {"),
            (_close, ") ] }"),
            (_comma, ","),
            (_select, "SELECT RETURNING"),
            (_from, "FROM"),
            (_join, "JOIN USING"),
            (_filter, "WHERE ON HAVING QUALIFY"),
            (_when, "WHEN"),
            (_by, "BY"),
            (_other_clause, "LIMIT FETCH UNION INTERSECT MINUS WINDOW"),
            (_pipe, "|>"),
            (_values, "VALUES"),
            (_set, "SET"),
            (_change, "INSERT UPDATE DELETE MERGE REPLACE"),
            (_into, "INTO"),
            (_define, "CREATE ALTER DROP UNDROP"),
            (_names_table, "TRUNCATE COPY CLONE LIKE TABLE TO WITH"),
            (_option, "EXPIRATION_TIMESTAMP := LANGUAGE PIVOT UNPIVOT"),
        )
        for key in words(keys)
    }
