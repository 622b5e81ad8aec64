"""One walk over a script, which finds where its top-level statements end and what plain ones they hold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, islice, takewhile
from typing import NamedTuple

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts import clients, plsql, procedural
from harvester.scripts.clauses import Perhaps, cut, enclosed, items
from harvester.scripts.dynamic import HeldTexts
from harvester.scripts.lexer import MODIFIERS, ROUTINES, Token, opaque_tokens, token_at, tokens, uncommented
from harvester.scripts.procedural import RESULT, Restater, Returns
from harvester.scripts.verbs import AFTER_BEGIN_TRANSACTION, COMMON_VERBS, DML_VERBS

_LABELLED = words("BEGIN LOOP WHILE REPEAT FOR")
_LOOPS = words("LOOP WHILE REPEAT FOR FOREACH")
_LEAVES = words("EXIT LEAVE BREAK CONTINUE ITERATE GOTO")
_MOST_INLINED = 200  # calls of local routines, in one text
_SUBPROGRAMS = words("PROCEDURE FUNCTION")
_CLOSED = words("IF LOOP WHILE REPEAT FOR CASE TRY CATCH")
_SENDS_QUERY = re.compile(r"\\(?:g|gx|gset|gexec|crosstabview|watch)\b")
_COPY_DATA = re.compile(r"(?:\\copy|copy)\b.*\bfrom\s+stdin\b", re.I | re.S)
_NEXT_LINE = re.compile(r"[ \t\r]*\n\s*+(?!--|/\*)(\w*)(.?)")
_COMPILER_OPTION = re.compile(r"^[ \t]*#(?:variable_conflict|print_strict_params|option) +\w+", re.I | re.M)
OF_BLOCK = "__of__"  # between a variable and the label of the block that declares it
_QUALIFIED = re.compile(rf"(\w+){OF_BLOCK}(\w+)")
_CLIENT_EXEC = re.compile(r"exec(?:ute)?\s++(?!immediate\b)", re.I)  # SQL*Plus makes a block of it
_ADDS_ROWS = re.compile(r"return\s+(?:next|query)\b", re.I)
_COPY_DATA_END = re.compile(r"^\\\.\s*?$", re.M)

_BATCH_LABEL = re.compile(r"[^\W\d]\w*+:(?!:)")
_BATCH_DML = DML_VERBS | {"SELECT"}
# WITH is not among these: it starts a statement only after a semicolon.
BATCH_STARTS = _BATCH_DML | words(
    """ALTER BEGIN BREAK CLOSE COMMIT CONTINUE CREATE DEALLOCATE DECLARE DROP ELSE END EXEC EXECUTE FETCH GO
    GOTO GRANT IF OPEN PRINT RAISERROR RETURN REVOKE ROLLBACK SAVE SET THROW TRUNCATE USE WAITFOR WHILE
    DBCC DENY CHECKPOINT RECONFIGURE REVERT"""
)
# A statement cannot end in one of these.
_BATCH_UNFINISHED = words("UNION ALL EXCEPT INTERSECT THEN AS FOR OR ON , . GRANT REVOKE DENY ROWS ROW BULK")
_OBJECTS = words(
    "TABLE VIEW COLUMN INDEX SCHEMA PROCEDURE CONSTRAINT PROC FUNCTION TRIGGER TYPE SEQUENCE SYNONYM"
)
# The keywords that are a statement's own, once each.
_BATCH_OWN = {
    "INSERT": words("SELECT EXEC EXECUTE"),
    "UPDATE": words("SET"),
    "WITH": _BATCH_DML,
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
    number: int  # of the branch that the walk is in
    guard: str = ""
    label: str = ""
    loop_start: int | None = None  # the place of its first part, if it is a loop
    rounds: str = ""  # the variable that holds what decides how often a loop runs
    is_left_early: bool = False
    hidden: dict[str, str] = field(default_factory=dict)  # outer variables, and where their values are kept


class ScriptWalk:
    def __init__(
        self, text: str, lexicon: Lexicon, restater: Restater | None = None, is_file: bool = False
    ) -> None:
        """`restater` is given for the body of a routine. A file is only cut into statements."""
        self._text = uncommented(plsql.without_directives(text) if lexicon.bare_calls else text, lexicon)
        self._lexicon = lexicon
        self._restater = restater or Restater(lexicon)
        self._in_routine = restater is not None
        self._is_file = self._skims = is_file
        self._batches = lexicon.scripting == "batches"
        self._position = 0
        self._end = 0  # of the last statement, without its semicolon
        self._blocks: list[_Block] = []
        self._parts: list[Part] = []
        self._numbers = count(1)
        self._inlined = count(1)
        self._texts = HeldTexts(lexicon)
        self._guarded = False  # by a handler, or T-SQL's IF, ELSE or WHILE, which govern one statement
        self._guard_loops = False
        self._guard = ""  # of that statement
        self._last_guard = ""  # for T-SQL's ELSE
        self._may_have_returned = False
        self._rest_guard = ""  # of the RETURN that may have ended it all
        self._next_label = ""
        self._delimiter = ";"

    @property
    def is_cut_off(self) -> bool:
        """Whether the text has ended inside a block."""
        return bool(self._blocks)

    def statements(self) -> Iterator[tuple[str, list[Part]]]:
        """Each top-level statement, with its parts."""
        while (head := self._peek()).kind:
            if self._is_file and (command := clients.command_at(self._text, head.start, self._lexicon)):
                self._position, sql = command
                yield from [(sql, [])] * bool(sql)
            elif not self._skip_client_line(head):
                self._parts = []
                self._statement(head)
                if sql := self._text[head.start : self._end].rstrip():
                    yield sql, self._parts

    def _statement(self, head: Token) -> None:
        if self._delimiter != ";":
            self._delimited(head)
        else:
            self._step(head)
            self._finish()

    def _finish(self) -> None:
        while (head := self._peek()).kind and self._goes_on(head):
            self._step(head)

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

    def _delimited(self, head: Token) -> None:
        """A statement after MySQL's DELIMITER."""
        self._end = self._position = len(self._text)
        for token in tokens(self._text, self._lexicon, head.start):
            inside = token.text.find(self._delimiter) if token.kind == "word" else -1
            if inside >= 0 or self._text.startswith(self._delimiter, token.start):
                self._end = token.start + max(inside, 0)
                self._position = self._end + len(self._delimiter)
                break
        self._parts = [Part(self._text[head.start : self._end].rstrip())]

    def _is_routine(self, head: Token) -> bool:
        if head.key not in ("CREATE", "ALTER"):
            return False
        keys = self._ahead(3)[1:]
        if keys[0] in MODIFIERS or keys[0] == "DEFINER":
            keys = self._ahead(12)[1:]
        if "DEFINER" in keys[:3]:
            return not ROUTINES.isdisjoint(keys)
        kind, following = [*(key for key in keys if key not in MODIFIERS), "", ""][:2]
        return (
            kind in ROUTINES
            or kind == "RULE"
            or (kind, following) in (("TABLE", "FUNCTION"), ("TYPE", "BODY"))
        )

    def _routine(self, head: Token) -> str:
        """Move past a definition, and give its text."""
        walk = ScriptWalk("", self._lexicon, Restater(self._lexicon))
        walk._text, walk._position, walk._skims = self._text, head.start, True
        walk._routine_head(head)
        walk._finish()
        self._position, self._end = walk._position, walk._end
        return self._text[head.start : self._end].rstrip()

    def _routine_head(self, head: Token) -> None:
        """Move past the definition, or into its body if that is a block."""
        if self._batches:
            end = re.compile(self._lexicon.batch_end, re.I | re.M).search(self._text, head.end)
            self._position = self._end = end.start() if end else len(self._text)
            return
        first, depth, previous = self._ahead(5), 0, ""
        has_sections = self._lexicon.bare_calls and "TRIGGER" not in first
        # A rule's statements stand in parentheses.
        while (token := self._peek()).kind and (token.key != ";" or ("RULE" in first and depth > 0)):
            if previous == "ROW" and token.key in ("IF", "CASE"):
                self._step(token)
                return
            self._take()
            key = "DECLARE" if has_sections and token.key in ("IS", "AS") else token.key
            depth, previous = depth + (key == "(") - (key == ")"), key
            if key == "COMPOUND" and self._peek().key == "TRIGGER":
                self._position = self._end = len(self._text)
            elif (
                not depth and key in ("BEGIN", "DECLARE") and self._peek().key not in ("LANGUAGE", "EXTERNAL")
            ):
                self._open(key)
                self._take_options()
                return
        self._position = token.end

    @property
    def _conditional(self) -> bool:
        return self._guarded or self._may_have_returned or bool(self._blocks and self._blocks[-1].conditional)

    @property
    def _chosen_by(self) -> str:
        return self._guard or (self._blocks[-1].guard if self._blocks else "") or self._rest_guard

    def _open(self, opener: str, conditional: bool = False, guard: str = "") -> None:
        guard = guard or self._chosen_by
        block = _Block(opener, conditional or self._conditional, 0, guard, self._next_label)
        block.number = next(self._numbers) if conditional or self._guarded else self._branches()[-1]
        if opener in _LOOPS or (self._guarded and self._guard_loops):
            block.loop_start, block.rounds = len(self._parts), guard
        self._blocks.append(block)
        self._guarded, self._guard, self._next_label = False, "", ""

    def _branches(self) -> list[int]:
        return [0, *(block.number for block in self._blocks), *[-len(self._parts) - 1] * self._guarded]

    def _emit(self, statements: list[str]) -> None:
        loops = (
            len(self._blocks) - at for at, block in enumerate(self._blocks) if block.loop_start is not None
        )
        looped = next(loops, 0)
        for statement in filter(None, statements):
            if OF_BLOCK in statement:
                statement = type(statement)(_QUALIFIED.sub(self._outer_variable, statement))
            given = self._with_local_routines(statement) if self._restater.local_routines else statement
            settings = self._restater.built_ins(given) if self._blocks else []
            for sql in (*settings, *self._texts.follow(given, self._branches(), looped)) if given else ():
                self._parts.append(
                    Part(str(sql), self._conditional or isinstance(sql, Perhaps), self._chosen_by)
                )

    def _outer_variable(self, found: re.Match[str]) -> str:
        inner = takewhile(lambda block: block.label != found[2], reversed(self._blocks))
        kept = [block.hidden[found[1].upper()] for block in inner if found[1].upper() in block.hidden]
        return kept[-1] if kept else found[1]

    def _with_local_routines(self, sql: str) -> str:
        """They see the variables of their block, so each is read in the place of its call."""
        names, kind = self._restater.local_routines, type(sql)
        while (call := plsql.first_call(sql, names, self._lexicon)) and next(self._inlined) < _MOST_INLINED:
            if not names[call.name]:  # it calls itself
                return "" if sql[: call.start] == "CALL " else sql
            result = f"{call.name}__{next(self._numbers)}"
            self._inline(call, result)
            sql = (
                "" if sql[: call.start] == "CALL " else kind(f"{sql[: call.start]}:{result}{sql[call.end :]}")
            )
        return sql

    def _inline(self, call: plsql.Call, result: str) -> None:
        outer, lexicon = self._restater, self._lexicon
        header, _, body = cut(outer.local_routines[call.name], lexicon, ("IS", "AS"))
        listed = cut(header[len(cut(header, lexicon, ("(",))[0]) :], lexicon, ("RETURN",))[0]
        inner = outer.inner(Returns("value"))
        inner.local_routines[call.name] = ""
        settings, outputs = inner.passed(items(enclosed(listed, lexicon) or "", lexicon), call.arguments)
        hidden = [n for n in inner.shapes.maps[0] if n in outer.shapes and outputs.get(n, "").upper() != n]
        walk = ScriptWalk(f"DECLARE {body}", lexicon, inner)
        walk._numbers, walk._inlined = self._numbers, self._inlined
        parts = [part for _, found in walk.statements() for part in found]
        self._emit([*(f"SET ({result}_{name}) = {name}" for name in hidden), f"SET ({result}) = NULL"])
        self._emit(settings)
        for sql, conditional, guard in parts:
            text = sql.replace(f"({RESULT})", f"({result})")
            self._parts.append(Part(text, conditional or self._conditional, guard or self._chosen_by))
        self._emit([sql for name, given in outputs.items() for sql in outer.assignment(given, name)])
        self._emit([f"SET ({name}) = {result}_{name}" for name in hidden])

    def _condition(self, condition: str, loop: str = "") -> str:
        """Read what chooses a branch or repeats a loop, and give the guard of the statements in it."""
        if self._skims:
            return ""
        variable, restater = f"if__{next(self._numbers)}", self._restater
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
        elif key == "END" and self._blocks:
            self._close()
        elif declaring:
            self._declaration(head)
        elif self._is_routine(head):
            self._parts.append(Part(self._routine(head), self._conditional, self._chosen_by))
            self._guarded = False
        elif not (self._control_flow(key) or self._label(head)):
            self._simple(head)

    def _declaration(self, head: Token) -> None:
        restater, (first, second, third) = self._restater, self._ahead(3)
        if self._lexicon.bare_calls and not _SUBPROGRAMS.isdisjoint((first, second, third)):
            text = self._routine(head)
            if restater.returns and restater.returns.kind == "package" and len(self._blocks) == 1:
                restater.members.append(text)
            elif not self._skims and cut(text, self._lexicon, ("IS", "AS"))[1]:
                restater.local_routines[second] = text
        elif self._in_routine or first not in COMMON_VERBS or second in procedural.TYPE_STARTS:
            sql = self._plain(head)
            if first in restater.shapes and (len(self._blocks) > 1 or self._in_routine):
                kept = self._blocks[-1].hidden[first] = f"{first}__{next(self._numbers)}"
                self._emit([f"SET ({kept}) = {first}"])
            self._emit([] if self._skims else restater.declaration(sql))
        else:  # no BEGIN came, so it was a lone DECLARE
            self._blocks.pop()

    def _begins_block(self) -> bool:
        return self._lexicon.scripting != "bodies" and self._ahead(2)[1] not in AFTER_BEGIN_TRANSACTION

    def _begin(self, declaring: bool) -> None:
        self._take()
        if declaring:
            self._blocks[-1].opener = "BEGIN"
        else:
            self._open("BEGIN", self._peek().key == "CATCH")
        self._take_options()

    def _take_options(self) -> None:
        while self._peek().key in ("NOT", "ATOMIC", "TRY", "CATCH"):
            if self._take().key == "ATOMIC" and self._ahead(2) == ["WITH", "("]:
                self._header(")")

    def _close(self) -> None:
        self._take()
        block = self._blocks.pop()
        self._emit([f"SET ({name}) = {kept}" for name, kept in block.hidden.items()])
        start, self._last_guard = block.loop_start, block.guard
        if start is not None and all(outer.loop_start is None for outer in self._blocks):
            body = self._parts[start:]
            rounds = procedural.further_rounds([part.sql for part in body])
            # Only the last round need be whole: the others carry values from variable to variable.
            carrying = [part for part in body if procedural.assigns(part.sql)]
            self._parts += carrying * (rounds - 1) + body if rounds else carrying * block.is_left_early
            self._emit(self._texts.further_rounds(self._branches()))
        elif block.is_left_early and self._blocks:
            self._blocks[-1].is_left_early = True
        if self._peek().key in (("TRY", "CATCH") if self._batches else _CLOSED):
            self._take()
        if not self._batches and self._ahead(2)[1] in (";", "") and self._peek().key not in (";", "END"):
            self._end = self._take().end if self._peek().kind else self._end  # a label

    def _label(self, head: Token) -> bool:
        if head.key in COMMON_VERBS:
            return False
        first, second, third = self._ahead(3)
        length = 3 if third == ">>" else 2 if second == ":" and (third in _LABELLED or self._batches) else 0
        for _ in range(length):
            self._take()
            self._next_label = second if length == 3 else first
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
            self._open(key, True, self._condition(""))
        elif self._blocks and key in ("ELSE", "EXCEPTION"):
            self._take()
            self._blocks[-1].conditional, self._blocks[-1].number = True, next(self._numbers)
        elif self._blocks and key in ("ELSEIF", "ELSIF", "WHEN"):
            condition, self._blocks[-1].number = self._header("THEN"), next(self._numbers)
            if self._blocks[-1].opener != "BEGIN":  # where it names an exception
                self._blocks[-1].guard = self._condition(condition)
        elif self._blocks and key == "UNTIL":
            self._leave("", self._header("END"))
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
            if token.key in stops and depth == (token.key == ")"):
                break
            depth += (token.key in ("(", "CASE")) - (token.key in (")", "END"))
        return self._text[start : token.start]

    def _simple(self, head: Token) -> None:
        sql, key = self._plain(head), head.key
        if self._skims:
            pass
        elif self._lexicon.bare_calls and (runs := _CLIENT_EXEC.match(sql)):
            self._emit(self._restater.in_block(sql[runs.end() :]))
        elif key in _LEAVES and (self._blocks or self._batches):
            label, _, condition = cut(sql[len(key) :], self._lexicon, ("WHEN",))
            self._leave(label.upper(), condition, key == "GOTO")
        elif self._blocks or self._batches or self._guarded or self._in_routine or key in ("LET", "RETURN"):
            self._emit(self._restater.in_block(sql))
            if key == "RETURN" and self._conditional and not _ADDS_ROWS.match(sql):
                self._leave("", "", True)
        else:
            self._emit([sql])
        self._guarded, self._guard = False, ""
        if key == "COPY":
            self._skip_copy_data(sql)

    def _leave(self, label: str, condition: str, leaves_all: bool = False) -> None:
        """What decides an EXIT or a RETURN chooses all that it would pass over."""
        guard = self._condition(condition) if condition else self._chosen_by
        left = (
            at
            for at, b in enumerate(self._blocks)
            if (b.label == label if label else b.loop_start is not None)
        )
        first = max(left, default=None)
        if leaves_all or first is None:
            self._may_have_returned, self._rest_guard, first = True, guard, 0
        for block in self._blocks[first:]:
            block.conditional, block.guard = True, guard
            if block.rounds and block.rounds != guard:
                block.is_left_early = True
                self._parts.append(Part(f"SET ({block.rounds}) = NULL", True, guard))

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


def without_options(body: str) -> str:
    """PL/pgSQL's, which stand before its block."""
    return _COMPILER_OPTION.sub("", body)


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
        elif (not depth and _BATCH_LABEL.match(text, token.start) and previous.key not in (".", ":")) or (
            not depth and key in BATCH_STARTS and _starts_statement(text, verb, previous, token, lexicon)
        ):
            break
        depth = max(0, depth + (key in ("(", "CASE")) - (key in (")", "END")))
        previous = token
    return previous.end


def _starts_statement(text: str, verb: str, previous: Token, token: Token, lexicon: Lexicon) -> bool:
    if token.key == "GO":
        return "\n" in text[previous.end : token.start]
    if previous.key in _BATCH_UNFINISHED and not (verb == "SET" and previous.key == "ON"):
        return False
    if token.key == "UPDATE" and verb in ("IF", "WHILE") and token_at(text, token.end, lexicon).key == "(":
        return False  # a trigger's test of a column
    if verb == "ALTER" and token.key in ("ALTER", "DROP", "SET"):
        following = token_at(text, token.end, lexicon).key
        return following in _OBJECTS - {"COLUMN", "CONSTRAINT"} or following.startswith(("@", "NOCOUNT"))
    if token.key == "SET" and verb == "MERGE":
        return False
    if token.key == "IF":
        return previous.key not in _OBJECTS
    return True
