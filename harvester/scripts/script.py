"""One walk over a script, which finds where its top-level statements end and what plain ones they hold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts import procedural
from harvester.scripts.lexer import MODIFIERS, ROUTINES, Token, opaque_tokens, token_at, tokens, uncommented
from harvester.scripts.verbs import AFTER_BEGIN_TRANSACTION, COMMON_VERBS, DML_VERBS

_LABELLED = words("BEGIN LOOP WHILE REPEAT FOR")
_LOOPS = words("LOOP WHILE REPEAT FOR FOREACH")
_CLOSED = words("IF LOOP WHILE REPEAT FOR CASE TRY CATCH")
_SENDS_QUERY = re.compile(r"\\(?:g|gx|gset|gexec|crosstabview|watch)\b")
_COPY_DATA = re.compile(r"(?:\\copy|copy)\b.*\bfrom\s+stdin\b", re.I | re.S)
_NEXT_LINE = re.compile(r"[ \t\r]*\n\s*+(?!--|/\*)(\w*)(.?)")
_ADDS_ROWS = re.compile(r"return\s+(?:next|query)\b", re.I)
_COPY_DATA_END = re.compile(r"^\\\.\s*?$", re.M)

_BATCH_DML = DML_VERBS | {"SELECT"}
# WITH is not among these: it starts a statement only after a semicolon.
BATCH_STARTS = _BATCH_DML | words(
    """ALTER BEGIN BREAK CLOSE COMMIT CONTINUE CREATE DEALLOCATE DECLARE DROP ELSE END EXEC EXECUTE FETCH GO
    GOTO GRANT IF OPEN PRINT RAISERROR RETURN REVOKE ROLLBACK SAVE SET THROW TRUNCATE USE WAITFOR WHILE"""
)
# A statement cannot end in one of these.
_BATCH_UNFINISHED = words("UNION ALL EXCEPT INTERSECT THEN AS FOR OR ON , . GRANT REVOKE DENY ROWS ROW BULK")
# The keywords that are a statement's own, once each.
_BATCH_OWN = {
    "INSERT": words("SELECT EXEC EXECUTE"),
    "UPDATE": words("SET"),
    "WITH": _BATCH_DML,
    "ALTER": words("ALTER DROP SET"),
}


class Part(NamedTuple):
    """One plain statement of a script."""

    sql: str
    conditional: bool = False  # in a branch, loop or handler, so it may not have run
    guard: str = ""  # in a routine, the variable that holds the condition on which it runs


@dataclass(slots=True)
class _Block:
    opener: str
    conditional: bool
    loop_start: int | None = None  # the place of its first part, if it is a loop
    guard: str = ""


class ScriptWalk:
    def __init__(self, text: str, lexicon: Lexicon, returns: procedural.Returns | None = None) -> None:
        """`returns` is given for the body of a routine."""
        self._text = uncommented(text, lexicon)
        self._restater = procedural.Restater(lexicon, returns)
        self._in_routine = returns is not None
        self._conditions = 0
        self._guard = ""  # of the one statement that is guarded
        self._last_guard = ""  # for T-SQL's ELSE
        self._rest_guard = ""  # of the RETURN that may have ended the routine
        self._lexicon = lexicon
        self._batches = lexicon.scripting == "batches"
        self._position = 0
        self._end = 0  # of the last statement, without its semicolon
        self._blocks: list[_Block] = []
        self._parts: list[Part] = []
        self._guarded = False  # by T-SQL's IF, ELSE or WHILE, which govern one statement
        self._guard_loops = False
        self._may_have_returned = False
        self._delimiter = ";"

    def statements(self) -> Iterator[tuple[str, list[Part]]]:
        """Each top-level statement, with its parts."""
        while (head := self._peek()).kind:
            if self._skip_client_line(head):
                continue
            self._parts = []
            routine = self._statement(head)
            if sql := self._text[head.start : self._end].rstrip():
                yield sql, [Part(sql)] if routine else self._parts

    def _statement(self, head: Token) -> bool:
        """Move past one top-level statement, and say whether it defines a routine."""
        if self._delimiter != ";":
            return self._delimited(head)
        routine = self._is_routine(head)
        if routine:
            self._routine_head(head)
        else:
            self._step(head)
        while (head := self._peek()).kind and self._goes_on(head):
            self._step(head)
        if routine:
            self._may_have_returned = False
        return routine

    def _goes_on(self, head: Token) -> bool:
        if self._batches and head.key == "GO":
            self._blocks.clear()
            return False
        return bool(self._blocks) or self._guarded or (self._batches and head.key == "ELSE")

    def _peek(self) -> Token:
        while (token := token_at(self._text, self._position, self._lexicon)).kind in ("comment", "command"):
            self._position = token.end
            if token.kind == "command":
                self._skip_copy_data(token.text)
        return token

    def _take(self) -> Token:
        token = self._peek()
        self._position = self._end = token.end
        return token

    def _ahead(self, count: int) -> list[str]:
        keys = [
            token.key or "?" for token in islice(tokens(self._text, self._lexicon, self._position), count)
        ]
        return keys + [""] * (count - len(keys))

    def _skip_client_line(self, head: Token) -> bool:
        if head.key == "DELIMITER":
            line = self._text[head.end : head.end + 80].split(maxsplit=1)
            self._delimiter = line[0] if line else ";"
            self._position = (
                self._text.find(self._delimiter, head.end) + len(self._delimiter) if line else head.end
            )
        elif head.key == "GO" and self._batches:
            self._position = head.end
            if self._peek().kind == "number":
                self._take()
        elif head.key in (";", "/"):
            self._position = head.end
        else:
            return False
        return True

    def _skip_copy_data(self, sql: str) -> None:
        if not _COPY_DATA.match(sql):
            return
        line = _NEXT_LINE.match(self._text, self._position)
        if line and (line[1].upper() not in COMMON_VERBS or line[2] == "\t"):  # a log has the statement alone
            end = _COPY_DATA_END.search(self._text, self._position)
            self._position = end.end() if end else len(self._text)

    def _delimited(self, head: Token) -> bool:
        """A statement after MySQL's DELIMITER."""
        routine, position = self._is_routine(head), head.start
        self._end = self._position = len(self._text)
        for token in tokens(self._text, self._lexicon, position):
            inside = token.text.find(self._delimiter) if token.kind == "word" else -1
            if inside >= 0 or self._text.startswith(self._delimiter, token.start):
                self._end = token.start + max(inside, 0)
                self._position = self._end + len(self._delimiter)
                break
        self._parts = [Part(self._text[head.start : self._end].rstrip())]
        return routine

    def _is_routine(self, head: Token) -> bool:
        if head.key not in ("CREATE", "ALTER"):
            return False
        keys = self._ahead(3)[1:]
        if keys[0] in MODIFIERS or keys[0] == "DEFINER":
            keys = self._ahead(12)[1:]
        if "DEFINER" in keys[:3]:
            return not ROUTINES.isdisjoint(keys)
        kind, following = [*(key for key in keys if key not in MODIFIERS), "", ""][:2]
        return kind in ROUTINES or kind == "RULE" or (kind, following) == ("TABLE", "FUNCTION")

    def _routine_head(self, head: Token) -> None:
        """Move past the definition, or into its body if that is a block."""
        if self._lexicon.batch_end:
            end = re.compile(self._lexicon.batch_end, re.I | re.M).search(self._text, head.end)
            self._position = self._end = end.start() if end else len(self._text)
            return
        depth = 0
        is_rule = "RULE" in self._ahead(4)  # whose statements stand in parentheses
        while (token := self._peek()).kind and (token.key != ";" or (is_rule and depth > 0)):
            self._take()
            depth += (token.key == "(") - (token.key == ")")
            if not depth and token.key in ("BEGIN", "DECLARE"):
                self._open(token.key)
                if self._peek().key == "ATOMIC":
                    self._take()
                return
        self._position = token.end

    @property
    def _conditional(self) -> bool:
        return self._guarded or self._may_have_returned or bool(self._blocks and self._blocks[-1].conditional)

    def _open(self, opener: str, conditional: bool = False, guard: str = "") -> None:
        loops = opener in _LOOPS or (self._guarded and self._guard_loops)
        start = len(self._parts) if loops else None
        self._blocks.append(_Block(opener, conditional or self._conditional, start, guard or self._chosen_by))
        self._guarded, self._guard = False, ""

    @property
    def _chosen_by(self) -> str:
        return self._guard or (self._blocks[-1].guard if self._blocks else "") or self._rest_guard

    def _emit(self, statements: list[str]) -> None:
        self._parts += [
            Part(str(sql), self._conditional or isinstance(sql, procedural.Addition), self._chosen_by)
            for sql in statements
            if sql
        ]

    def _condition(self, condition: str, loop: str = "") -> str:
        """Read what chooses a branch or repeats a loop, and give the guard of the statements in it."""
        self._conditions += 1
        variable, restater = f"if__{self._conditions}", self._restater
        self._emit(
            restater.loop(loop, condition, variable) if loop else restater.condition(variable, condition)
        )
        return variable if self._in_routine else ""

    def _step(self, head: Token) -> None:
        """Move past one plain statement, or one piece of control flow."""
        key = head.key
        declaring = bool(self._blocks) and self._blocks[-1].opener == "DECLARE"
        if key == ";":
            self._position = head.end
        elif key == "BEGIN" and self._begins_block():
            self._begin(declaring)
        elif key == "DECLARE" and self._lexicon.scripting == "sections":
            self._take()
            if not declaring:
                self._open(key)
        elif key == "DECLARE" and (end := procedural.handler_end(self._text, head.start)):
            self._position, self._guarded = end, True
        elif declaring and (
            self._in_routine or key not in COMMON_VERBS or self._ahead(2)[1] in procedural.TYPE_STARTS
        ):
            self._emit(self._restater.declaration(self._plain(head)))
        elif declaring:  # no BEGIN came, so it was a lone DECLARE
            self._blocks.pop()
        elif key == "END" and self._blocks:
            self._close()
        elif not (self._control_flow(key) or self._label(head)):
            self._simple(head)

    def _begins_block(self) -> bool:
        return self._lexicon.scripting != "bodies" and self._ahead(2)[1] not in AFTER_BEGIN_TRANSACTION

    def _begin(self, declaring: bool) -> None:
        self._take()
        if declaring:
            self._blocks.pop()
        self._open("BEGIN", self._peek().key == "CATCH")
        while self._peek().key in ("NOT", "ATOMIC", "TRY", "CATCH"):
            self._take()

    def _close(self) -> None:
        self._take()
        block = self._blocks.pop()
        start, self._last_guard = block.loop_start, block.guard
        if start is not None and all(block.loop_start is None for block in self._blocks):
            body = self._parts[start:]
            self._parts += body * procedural.further_rounds([part.sql for part in body])
        if self._peek().key in (("TRY", "CATCH") if self._batches else _CLOSED):
            self._take()
        if not self._batches and self._ahead(2)[1] in (";", "") and self._peek().key not in (";", "END"):
            self._take()  # a label

    def _label(self, head: Token) -> bool:
        if head.key in COMMON_VERBS:
            return False
        _, second, third = self._ahead(3)
        length = 3 if third == ">>" else 2 if second == ":" and (third in _LABELLED or self._batches) else 0
        for _ in range(length):
            self._take()
        return bool(length)

    def _control_flow(self, key: str) -> bool:
        if self._batches:
            return self._batch_branch(key)
        if key in ("IF", "CASE"):
            self._open(key, True, self._condition(self._header("THEN")))
        elif key in ("WHILE", "FOR", "FOREACH"):
            self._open(key, True, self._condition(self._header("DO", "LOOP"), key))
        elif key in ("LOOP", "REPEAT"):
            self._take()
            self._open(key, conditional=True)
        elif self._blocks and key in ("ELSE", "EXCEPTION"):
            self._take()
            self._blocks[-1].conditional = True
        elif self._blocks and key in ("ELSEIF", "ELSIF", "WHEN"):
            condition = self._header("THEN")
            if self._blocks[-1].opener != "BEGIN":  # where it names an exception
                self._blocks[-1].guard = self._condition(condition)
        elif self._blocks and key == "UNTIL":
            self._condition(self._header("END"))
            if self._text[self._end - 3 : self._end].upper() == "END":
                self._position = self._end - 3
        else:
            return False
        return True

    def _batch_branch(self, key: str) -> bool:
        if key not in ("IF", "WHILE", "ELSE"):
            return False
        head = self._take()
        if key != "ELSE":
            self._position = self._end = statement_end(self._text, head, self._lexicon)
            self._last_guard = self._condition(self._text[head.end : self._end])
        self._guarded, self._guard_loops, self._guard = True, key == "WHILE", self._last_guard
        return True

    def _header(self, *stops: str) -> str:
        """The text between this keyword and its THEN, DO or LOOP."""
        start, depth = self._take().end, 0
        while (token := self._take()).kind and token.key != ";":
            if not depth and token.key in stops:
                break
            depth += (token.key in ("(", "CASE")) - (token.key in (")", "END"))
        return self._text[start : token.start]

    def _simple(self, head: Token) -> None:
        sql = self._plain(head)
        if self._blocks or self._guarded or self._in_routine or head.key in ("LET", "RETURN"):
            self._emit(self._restater.in_block(sql))
            if head.key == "RETURN" and self._conditional and not _ADDS_ROWS.match(sql):
                self._may_have_returned, self._rest_guard = True, self._chosen_by
        else:
            self._emit([sql])
        self._guarded, self._guard = False, ""
        if head.key == "COPY":
            self._skip_copy_data(sql)

    def _plain(self, head: Token) -> str:
        if self._batches:
            self._position = self._end = statement_end(self._text, head, self._lexicon)
            if self._peek().key == ";":
                self._position = self._peek().end
            return self._text[head.start : self._end].rstrip()
        self._position = self._end = len(self._text)
        for token in opaque_tokens(self._text, self._lexicon, head.start):
            if token.kind == "mark" or (token.kind == "command" and _SENDS_QUERY.match(token.text)):
                self._end, self._position = token.start, token.end
                break
        return self._text[head.start : self._end].rstrip()


def body_lexicon(lexicon: Lexicon) -> Lexicon:
    """The rules inside a DO block."""
    return replace(lexicon, scripting="sections") if lexicon.do_blocks else lexicon


def statement_end(text: str, head: Token, lexicon: Lexicon) -> int:
    """The end of the T-SQL statement or condition that starts with `head`, which needs no semicolon."""
    verb, previous, depth = head.key, head, int(head.key == "(")
    own = _BATCH_OWN.get(verb, frozenset())
    for token in tokens(text, lexicon, head.end):
        key = token.key
        if key == ";":
            break
        if not depth and key == "VALUES":
            own = frozenset()
        elif not depth and (previous.key, key) == ("AS", "WITH"):
            verb, own = key, _BATCH_OWN[key]
        elif not depth and key in own:
            verb, own = key, _BATCH_OWN.get(key, frozenset()) if verb == "WITH" else frozenset()
        elif not depth and key in BATCH_STARTS and _starts_statement(text, verb, previous, token):
            break
        depth = max(0, depth + (key in ("(", "CASE")) - (key in (")", "END")))
        previous = token
    return previous.end


def _starts_statement(text: str, verb: str, previous: Token, token: Token) -> bool:
    if token.key == "GO":
        return "\n" in text[previous.end : token.start]
    if previous.key in _BATCH_UNFINISHED and not (verb == "SET" and previous.key == "ON"):
        return False
    if token.key == "SET" and verb == "MERGE":
        return False
    if token.key == "IF":
        return previous.key not in ("TABLE", "VIEW", "COLUMN", "INDEX", "SCHEMA", "PROCEDURE", "CONSTRAINT")
    return True
