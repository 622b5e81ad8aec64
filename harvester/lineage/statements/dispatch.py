"""Chooses the reader of a statement by its first word."""

from collections.abc import Callable, Iterator

from harvester.lineage.model import Context, Execute, Gap, Prepare, Write
from harvester.lineage.parsing.tokens import Tokens, tokens_over
from harvester.lineage.query.compound import define, reading_order
from harvester.lineage.query.values import Relation
from harvester.lineage.reasons import Unresolved
from harvester.lineage.statements import (
    alter,
    create,
    defaults,
    insert,
    loads,
    merge,
    routines,
    selects,
    update,
    variables,
)
from harvester.lineage.statements.effects import EffectBuilder
from harvester.scripts.dynamic import is_plain_write
from harvester.scripts.lexer import string_literal
from harvester.scripts.split import split_script
from harvester.scripts.verbs import IDLE_VERBS, QUERY_VERBS

QUERIES = QUERY_VERBS | {"("}
_REDEFINED = ("TABLE", "VIEW", "MATERIALIZED", "RECURSIVE")

_CHANGES: dict[str, Callable[[Tokens, EffectBuilder], Relation]] = {
    "INSERT": insert.insert,
    "UPSERT": insert.insert,
    "REPLACE": insert.insert,
    "UPDATE": update.update,
    "DELETE": update.delete,
    "MERGE": merge.merge,
}


def dispatch(tokens: Tokens, builder: EffectBuilder, context: Context) -> None:
    if builder.rules.chains_statements and "->>" in tokens.statement.sql and tokens.find("->>"):
        _chain(list(tokens.split("->>")), builder, context)
        return
    if (ran := _what_runs(tokens)) is None:
        return
    tokens = ran
    if tokens.word() in ("EXEC", "EXECUTE"):
        tokens = _held_statement(tokens, builder) or tokens
    if _leads_to_change(tokens):
        _with(tokens, builder)
    word = tokens.word()
    if word in _CHANGES and "ERRORS" in tokens.statement.upper:
        _cut_error_log(tokens, builder)
    if word == "REPLACE" and tokens.word(1) in _REDEFINED:
        create.create(tokens, builder)
    elif word == "FROM" and "INSERT" in tokens.statement.upper and tokens.find("INSERT"):
        insert.from_first(tokens, builder)
    elif word in QUERIES:
        if "SET_CONFIG" in tokens.statement.upper:
            defaults.set_config(tokens.copy(), builder)
        selects.select(tokens, builder, context)
    elif routines.altered(tokens, builder):
        return
    elif reader := READERS.get(word):
        tokens.skip()
        reader(tokens, builder)
    elif tokens and word not in IDLE_VERBS and word != "UPDATE STATISTICS":
        raise Unresolved(detail="this kind of statement is not known")


def _cut_error_log(tokens: Tokens, builder: EffectBuilder) -> None:
    """Oracle's LOG ERRORS INTO t copies the refused rows there."""
    clause = tokens.find("LOG", "ERRORS")
    if clause is None or (clause and clause.word() not in ("INTO", "REJECT", "(")):
        return
    tokens.end = clause.at - 2
    if clause.take("INTO"):
        gap = Gap("sources_unknown", "it takes the rows that a write refused", sources=())
        builder.effects.append(Write(builder.names.existing(clause.name()).name, gaps=frozenset({gap})))


def _what_runs(tokens: Tokens) -> Tokens | None:
    """The statement, without what may stand before it."""
    if tokens.sees("(", "@"):  # the Query Store puts the parameters' types first
        tokens.skip()
    if tokens.sees("CREATE", "FLOW"):  # a pipeline's named INSERT or change feed
        tokens = tokens.find("AS") or tokens
        tokens.take("ONCE")
    return _explained(tokens) if tokens.sees("EXPLAIN") else tokens


def _chain(statements: list[Tokens], builder: EffectBuilder, context: Context) -> None:
    results: list[Relation | None] = []
    for statement in statements:
        builder.scope.ctes = {f"${back}": rows for back, rows in enumerate(reversed(results), 1) if rows}
        if statement.word() in QUERIES and statement is not statements[-1]:
            results.append(rows := builder.query(statement))
            builder.read(rows)
        else:
            dispatch(statement, builder, context)
            results.append(None)


def _held_statement(tokens: Tokens, builder: EffectBuilder) -> Tokens | None:
    """What EXECUTE runs from a variable, if that holds one constant statement."""
    rest = tokens.copy()
    rest.skip()
    rest.take("SYS", ".")
    rest.take_any("IMMEDIATE", "SP_EXECUTESQL")
    argument = rest.group() if rest.sees("(") else rest.until(("USING", ","))
    if (sql := builder.resolution.held(argument.text())) is None or not is_plain_write(sql):
        return None
    literal = string_literal(sql, builder.rules.lexicon)
    parts = split_script(f"EXECUTE IMMEDIATE {literal} {rest.text()}", builder.rules.name)
    return tokens_over(parts[0].sql, builder.rules) if len(parts) == 1 else None


def _explained(tokens: Tokens) -> Tokens | None:
    """EXPLAIN ANALYZE runs its statement."""
    tokens.skip()
    if tokens.sees("(") and not tokens.sees_query():
        options = [(option.word(), option.word(1)) for option in tokens.group().split()]
        runs = any(
            word in ("ANALYZE", "ANALYSE") and value not in ("FALSE", "OFF") for word, value in options
        )
    else:
        runs = bool(tokens.take_any("ANALYZE", "ANALYSE"))
    tokens.take("VERBOSE")
    return tokens if runs else None


def _leads_to_change(tokens: Tokens) -> bool:
    """Whether it is a WITH that leads to a change, or has one as a CTE."""
    if not tokens.sees("WITH"):
        return False
    rest = tokens.copy()
    while rest and not rest.sees("SELECT"):
        word = rest.word()
        if (word in _CHANGES and rest.word(1) != "AS") or word == "CALL":
            return True
        if word == "(" and rest.word(1) in _CHANGES and rest.word(-1) in ("AS", "MATERIALIZED"):
            return True
        rest.skip()
    return False


def _with(tokens: Tokens, builder: EffectBuilder) -> None:
    tokens.expect("WITH")
    recursive = tokens.take("RECURSIVE")
    ctes = dict(_common_tables(tokens, builder))
    changes = {name for name, (_, body) in ctes.items() if body.word() in _CHANGES or _leads_to_change(body)}
    trees = {name: builder.trees.query(body) for name, (_, body) in ctes.items() if name not in changes}
    for name in reading_order(trees) if recursive and not changes else ctes:
        columns, body = ctes[name]
        if name in trees:
            define(name, columns, trees[name], recursive, builder.scope)
            continue
        if body.sees("WITH"):
            _with(body, builder)
        change = _CHANGES[body.word()]
        body.skip()
        rows = change(body, builder)
        builder.scope.ctes[name] = rows.with_columns(rows.columns.renamed(columns))


def _common_tables(tokens: Tokens, builder: EffectBuilder) -> Iterator[tuple[str, tuple[list[str], Tokens]]]:
    while True:
        name = tokens.name()[-1][0]
        lists = tokens.sees("(") and not tokens.sees_query()  # Spark needs no AS
        columns = [builder.column_name(item) for item in tokens.group().split()] if lists else []
        if tokens.sees("AS", "PROCEDURE"):
            raise Unresolved("procedure_call", name)
        tokens.until(("(",))
        yield name.lower(), (columns, tokens.group())
        if not tokens.take(","):
            return


def _execute(tokens: Tokens, builder: EffectBuilder) -> None:
    """Constant text has been taken out of EXECUTE IMMEDIATE by now."""
    if tokens.word() in ("TASK", "ALERT", "STREAMLIT", "AS"):  # their statements are logged on their own
        return
    returns = tokens.word() == "@" and tokens.word(2) == "="  # EXEC @status = name
    named = returns or tokens.word().isidentifier() or tokens.copy().until(("(", "USING")).is_name()
    named = named or (builder.rules.execute_calls and not tokens.word() and tokens.copy().string() is None)
    if not named or tokens.word() in ("IMMEDIATE", "(", "SP_EXECUTESQL", "FORMAT") or tokens.find("||"):
        variables.joined_sql(tokens, builder)
    elif builder.rules.execute_calls or tokens.word() in ("NOTEBOOK", "DBT", "JOB"):
        routines.call(tokens, builder)
    else:
        builder.effects.append(Execute(builder.column_name(tokens)))


def _prepare(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.sees("TRANSACTION"):
        return
    name = builder.column_name(tokens)
    tokens.until(("AS", "FROM"))
    tokens.skip()
    sql = (
        builder.resolution.held(tokens.text())
        if tokens.sees("@")
        else tokens.copy().string() or tokens.text()
    )
    # An unknown text takes the place of an earlier one, and is a gap when it is run.
    builder.effects.append(Prepare(name, sql or "EXECUTE IMMEDIATE ?"))


def _restore(tokens: Tokens, builder: EffectBuilder) -> None:
    if tokens.word() in ("DATABASE", "LOG"):
        builder.unseen("sources_unknown", "a database was restored from a backup")
    elif not tokens.word().endswith("ONLY"):  # such as VERIFYONLY, which looks at a backup
        tokens.take("TABLE")
        gap = Gap("sources_unknown", "it was restored to an earlier version")
        builder.effects.append(Write(builder.names.existing(tokens.name()).name, gaps=frozenset({gap})))


def _refresh(tokens: Tokens, builder: EffectBuilder) -> None:
    """It fills a view as its definition says, which is lineage already if we have seen the view."""
    if tokens.take("MATERIALIZED", "VIEW") or tokens.take("STREAMING", "TABLE"):
        tokens.take("CONCURRENTLY")
        view = builder.names.existing(tokens.name()).name
        gaps = [] if builder.names.find(view) else [Gap("schema_unknown", f"the definition of {view}")]
        builder.effects.append(Write(view, gaps=frozenset(gaps)))


def _attach(tokens: Tokens, builder: EffectBuilder) -> None:
    """With a definition, ClickHouse's ATTACH is a CREATE."""
    if tokens.word() in _REDEFINED and (tokens.find("AS") or tokens.find("FROM") or tokens.find("ENGINE")):
        create.create(tokens, builder)


def _cache(tokens: Tokens, builder: EffectBuilder) -> None:
    """CACHE TABLE t AS … makes a temporary view."""
    tokens.take("LAZY")
    if tokens.take("TABLE") and not {"SELECT", "VALUES", "FROM"}.isdisjoint(tokens.statement.words):
        create.table(tokens, create.Heading("VIEW", frozenset({"TEMP"}), False), builder)


# Each takes the tokens that follow its verb. What a verb does is said in scripts/verbs.py.
READERS: dict[str, Callable[[Tokens, EffectBuilder], object]] = {
    **_CHANGES,
    "CREATE": create.create,
    "ALTER": alter.alter,
    "DROP": alter.drop,
    "UNDROP": alter.undrop,
    "RENAME": alter.rename,
    "EXCHANGE": alter.exchange,
    "REFRESH": _refresh,
    "ATTACH": _attach,
    "DATABASE": defaults.use,
    "TRUNCATE": update.truncate,
    "COPY": loads.copy,
    "LOAD": loads.load,
    "BULK": loads.bulk_insert,
    "UNLOAD": loads.unload_text,
    "EXPORT": loads.export,
    "DECLARE": variables.declare,
    "SET": variables.set_,
    "USE": defaults.use,
    "CALL": routines.call,
    "EXEC": _execute,
    "EXECUTE": _execute,
    "PREPARE": _prepare,
    "APPLY": merge.apply_changes,
    "AUTO": merge.apply_changes,
    "FETCH": variables.fetch,
    "RESET": defaults.reset,
    "DISCARD": defaults.reset,
    "CACHE": _cache,
    "RESTORE": _restore,
    "FLASHBACK": _restore,
    "IMPORT": loads.import_table,
    "DO": lambda tokens, builder: builder.unseen("procedure_call", "an anonymous block"),
}
