"""Chooses the reader of a statement by its first word."""

from collections.abc import Callable, Iterator

from harvester.dialects.base import words
from harvester.dialects.lexicon import lexicon_of
from harvester.lineage.model import Context, Doubt, Execute, Prepare, Write
from harvester.lineage.parsing.tokens import Cursor, cursor_over
from harvester.lineage.query.columns import Relation
from harvester.lineage.query.ctes import define, reading_order
from harvester.lineage.statements import alter, create, insert, loads, merge, selects, update, variables
from harvester.lineage.statements.effects import Output
from harvester.lineage.unresolved import Unresolved
from harvester.scripts.held import is_plain_write
from harvester.scripts.lexer import string_literal
from harvester.scripts.split import split_script

# Statements that change no data and no schema that we keep.
CHATTER = words(
    """ABORT ANALYSE ANALYZE ASSERT ATTACH BEGIN BREAK CANCEL CHECK CHECKPOINT CLEAR CLOSE CLUSTER
    COMMENT COMMIT CONTINUE DBCC DEALLOCATE DENY DESC DESCRIBE DETACH END EXPLAIN
    FLUSH FSCK GET GO GRANT HELP INSTALL ITERATE KILL LEAVE LIST LISTEN LOCK LS MOVE MSCK NOTIFY
    NULL OPEN OPTIMIZE PRAGMA PRINT PUT RAISE RAISERROR REASSIGN REFRESH REINDEX RELEASE REMOVE
    REORG REPAIR RETURN REVOKE RM ROLLBACK SAVE SAVEPOINT SECURITY SHOW START SUMMARIZE
    THROW UNCACHE UNLISTEN UNLOCK UNSET VACUUM WAITFOR"""
)
QUERIES = frozenset({"SELECT", "WITH", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "("})

_CHANGES: dict[str, Callable[[Cursor, Output], Relation]] = {
    "INSERT": insert.insert,
    "UPSERT": insert.insert,
    "REPLACE": insert.insert,
    "UPDATE": update.update,
    "DELETE": update.delete,
    "MERGE": merge.merge,
}


def dispatch(cursor: Cursor, output: Output, context: Context) -> None:
    if output.rules.chains_statements and "->>" in cursor.statement.sql and cursor.find("->>"):
        _chain(list(cursor.split("->>")), output, context)
        return
    if cursor.sees("EXPLAIN"):
        if (ran := _explained(cursor)) is None:
            return
        cursor = ran
    if cursor.sees("CREATE", "FLOW"):  # a pipeline's named INSERT or change feed
        cursor = cursor.find("AS") or cursor
        cursor.take("ONCE")
    if cursor.word() in ("EXEC", "EXECUTE"):
        cursor = _held_statement(cursor, output) or cursor
    if _leads_to_change(cursor):
        _with(cursor, output)
    word = cursor.word()
    if cursor.sees("REPLACE", "TABLE"):
        create.create(cursor, output)
    elif word == "FROM" and "INSERT" in cursor.statement.upper and cursor.find("INSERT"):
        insert.from_first(cursor, output)
    elif word in QUERIES:
        if "SET_CONFIG" not in cursor.statement.upper or not variables.set_config(cursor.copy(), output):
            selects.select(cursor, output, context)
    elif reader := _CHANGES.get(word) or _OTHERS.get(word):
        cursor.skip()
        reader(cursor, output)
    elif cursor and word not in CHATTER:
        raise Unresolved(detail="this kind of statement is not known")


def _chain(statements: list[Cursor], output: Output, context: Context) -> None:
    results: list[Relation | None] = []
    for statement in statements:
        output.scope.ctes = {f"${back}": rows for back, rows in enumerate(reversed(results), 1) if rows}
        if statement.word() in QUERIES and statement is not statements[-1]:
            results.append(rows := output.query(statement))
            output.read(rows)
        else:
            dispatch(statement, output, context)
            results.append(None)


def _held_statement(cursor: Cursor, output: Output) -> Cursor | None:
    """What EXECUTE runs from a variable, if that holds one constant statement."""
    rest = cursor.copy()
    rest.skip()
    rest.take("SYS", ".")
    rest.take_any("IMMEDIATE", "SP_EXECUTESQL")
    argument = rest.group() if rest.sees("(") else rest.until(("USING", ","))
    if (sql := output.analysis.held(argument.text())) is None or not is_plain_write(sql):
        return None
    literal = string_literal(sql, lexicon_of(output.rules.name))
    parts = split_script(f"EXECUTE IMMEDIATE {literal} {rest.text()}", output.rules.name)
    return cursor_over(parts[0].sql, output.rules) if len(parts) == 1 else None


def _explained(cursor: Cursor) -> Cursor | None:
    """EXPLAIN ANALYZE runs its statement."""
    cursor.skip()
    if cursor.sees("(") and not cursor.sees_query():
        options = [(option.word(), option.word(1)) for option in cursor.group().split()]
        runs = any(
            word in ("ANALYZE", "ANALYSE") and value not in ("FALSE", "OFF") for word, value in options
        )
    else:
        runs = bool(cursor.take_any("ANALYZE", "ANALYSE"))
    cursor.take("VERBOSE")
    return cursor if runs else None


def _leads_to_change(cursor: Cursor) -> bool:
    """Whether it is a WITH that leads to a change, or has one as a CTE."""
    if not cursor.sees("WITH"):
        return False
    rest = cursor.copy()
    while rest and not rest.sees("SELECT"):
        word = rest.word()
        if (word in _CHANGES and rest.word(1) != "AS") or word == "CALL":
            return True
        if word == "(" and rest.word(1) in _CHANGES and rest.word(-1) in ("AS", "MATERIALIZED"):
            return True
        rest.skip()
    return False


def _with(cursor: Cursor, output: Output) -> None:
    cursor.expect("WITH")
    recursive = cursor.take("RECURSIVE")
    ctes = dict(_common_tables(cursor, output))
    changes = {name for name, (_, body) in ctes.items() if body.word() in _CHANGES or _leads_to_change(body)}
    trees = {name: output.trees.query(body) for name, (_, body) in ctes.items() if name not in changes}
    for name in reading_order(trees) if recursive and not changes else ctes:
        columns, body = ctes[name]
        if name in trees:
            define(name, columns, trees[name], recursive, output.scope)
            continue
        if body.sees("WITH"):
            _with(body, output)
        change = _CHANGES[body.word()]
        body.skip()
        rows = change(body, output)
        output.scope.ctes[name] = rows.with_columns(rows.columns.renamed(columns))


def _common_tables(cursor: Cursor, output: Output) -> Iterator[tuple[str, tuple[list[str], Cursor]]]:
    while True:
        name = cursor.name()[-1][0]
        columns = [output.column_name(item) for item in cursor.group().split()] if cursor.sees("(") else []
        if cursor.sees("AS", "PROCEDURE"):
            raise Unresolved("procedure_call", name)
        cursor.until(("(",))
        yield name.lower(), (columns, cursor.group())
        if not cursor.take(","):
            return


def _unseen(reason: str, detail: str, output: Output) -> None:
    output.effects.append(Write(None, doubts=frozenset({Doubt(reason, detail)})))


def _call(cursor: Cursor, output: Output) -> None:
    name = ".".join(output.names.spell(cursor.name()))
    if name.lower().endswith("sp_rename") and alter.rename_by_procedure(cursor, output):
        return
    if not name.upper().startswith(("SYSTEM$", "BQ.")):
        _unseen("procedure_call", name, output)


def _execute(cursor: Cursor, output: Output) -> None:
    """Constant text has been taken out of EXECUTE IMMEDIATE by now."""
    if cursor.word() in ("TASK", "ALERT", "AS"):  # a task's statements are logged on their own
        return
    named = cursor.word().isidentifier() or cursor.copy().until(("(", "USING")).is_name()
    if not named or cursor.word() in ("IMMEDIATE", "(", "SP_EXECUTESQL", "FORMAT") or cursor.find("||"):
        _unseen("dynamic_sql", "", output)
    elif output.rules.execute_calls or cursor.word() in ("NOTEBOOK", "DBT", "JOB"):
        _call(cursor, output)
    else:
        output.effects.append(Execute(output.column_name(cursor)))


def _prepare(cursor: Cursor, output: Output) -> None:
    if cursor.sees("TRANSACTION"):
        return
    name = output.column_name(cursor)
    cursor.until(("AS", "FROM"))
    cursor.skip()
    sql = output.analysis.held(cursor.text()) if cursor.sees("@") else cursor.copy().string() or cursor.text()
    # An unknown text takes the place of an earlier one, and is a gap when it is run.
    output.effects.append(Prepare(name, sql or "EXECUTE IMMEDIATE ?"))


def _restore(cursor: Cursor, output: Output) -> None:
    if cursor.word() not in ("DATABASE", "LOG"):
        cursor.take("TABLE")
        gap = Doubt("sources_unknown", "it was restored to an earlier version")
        output.effects.append(Write(output.names.existing(cursor.name()).name, doubts=frozenset({gap})))


def _cache(cursor: Cursor, output: Output) -> None:
    """CACHE TABLE t AS … makes a temporary view."""
    cursor.take("LAZY")
    if cursor.take("TABLE") and cursor.find("SELECT"):
        create.table(cursor, create.Heading("VIEW", frozenset({"TEMP"}), False), output)


_OTHERS: dict[str, Callable[[Cursor, Output], object]] = {
    "CREATE": create.create,
    "ALTER": alter.alter,
    "DROP": alter.drop,
    "UNDROP": alter.undrop,
    "RENAME": alter.rename,
    "TRUNCATE": update.truncate,
    "COPY": loads.copy,
    "LOAD": loads.load,
    "BULK": loads.bulk_insert,
    "UNLOAD": loads.unload_text,
    "EXPORT": loads.export,
    "DECLARE": variables.declare,
    "SET": variables.set_,
    "USE": variables.use,
    "CALL": _call,
    "EXEC": _execute,
    "EXECUTE": _execute,
    "PREPARE": _prepare,
    "APPLY": merge.apply_changes,
    "AUTO": merge.apply_changes,
    "FETCH": variables.fetch,
    "RESET": variables.reset,
    "DISCARD": variables.reset,
    "CACHE": _cache,
    "RESTORE": _restore,
    "DO": lambda cursor, output: _unseen("procedure_call", "an anonymous block", output),
}
