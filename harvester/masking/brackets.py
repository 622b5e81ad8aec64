"""The half of the scan that follows brackets, commas and literals. clauses.py adds the keywords."""

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking import naming
from harvester.masking.frames import Frame, Item, Statement, TableName
from harvester.masking.literals import OBJECT_BUILDERS, Use
from harvester.masking.stream import LOCATION, NUMBER, STRING, Stream, is_name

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
LONGEST_PHRASE = 40


class BracketScan:
    def __init__(self, stream: Stream, lexicon: Lexicon) -> None:
        self.stream = stream
        self.statements: list[Statement] = []
        self.uses: dict[int, Use | None] = {}  # by the place of each literal
        self.in_views: set[int] = set()
        self.in_queries: dict[int, str] = {}  # with the call that holds each
        self._keys = stream.keys
        self._lexicon = lexicon
        self._begin(0)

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
        if index not in self.uses:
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
        if statement.defines_view:
            self.in_views.add(index)
        elif (owner := frame.owner) and self._keys[index - 1] != "TOP":
            if owner.constants is None:
                owner.constants = []
            owner.constants.append(index)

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
        if frame.opener in _ROWS_AS_JSON or (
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
        last = index + LONGEST_PHRASE
        while keys[index] in _BEFORE_NAME and keys[index + 1] != "(" and index < last:
            index += 1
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
