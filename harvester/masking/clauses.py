"""One pass over a skeleton's tokens, which follows its clauses in place of a parser."""

from collections.abc import Callable
from typing import ClassVar

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.masking.brackets import LONGEST_PHRASE, BracketScan
from harvester.masking.literals import Use
from harvester.masking.stream import LAST_LITERAL, Stream
from harvester.scripts.words import MODIFIERS

_NOT_A_VERB_AFTER = words("FOR ON KEY GRANT REVOKE BEFORE AFTER OF OR , . :")


class Scan(BracketScan):
    """Finds the statements, their tables and select items, and what each literal is for."""

    def __init__(self, stream: Stream, lexicon: Lexicon) -> None:
        super().__init__(stream, lexicon)
        handlers = self._HANDLERS
        for index, key in enumerate(stream.keys[: len(stream.texts)]):
            if key in handlers:
                handlers[key](self, index)
            elif key < LAST_LITERAL:
                self._literal(index)
        self._finish(len(stream.texts))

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
        while keys[end] in MODIFIERS and end < index + LONGEST_PHRASE:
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
            (BracketScan._semicolon, ";"),
            (BracketScan._go, "GO"),
            (BracketScan._open, "("),
            (BracketScan._open_bracket, "[ {"),
            (BracketScan._close, ") ] }"),
            (BracketScan._comma, ","),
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
