"""Procedural statements, said again in the plain SQL that the resolver reads. A variable is set by SET."""

from collections.abc import Iterator

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.lexer import Token, tokens
from harvester.scripts.verbs import DML_VERBS, verbs_that

TYPE_STARTS = words(":= DEFAULT VARCHAR STRING TEXT NUMBER INT INTEGER BOOLEAN DATE TIMESTAMP FLOAT")
_QUERY_STARTS = words("SELECT WITH")
# These move no data, but for the queries that they may hold.
_CONTROL = verbs_that("steers")


def top_level(sql: str, lexicon: Lexicon) -> Iterator[Token]:
    """The tokens that no parentheses enclose."""
    depth = 0
    for token in tokens(sql, lexicon):
        depth -= token.key == ")"
        if depth <= 0:
            yield token
        depth += token.key == "("


def queries_in(expression: str, lexicon: Lexicon) -> list[str]:
    """The outermost subqueries."""
    found, depth, start = [], 0, 0
    previous = ""
    for token in tokens(expression, lexicon):
        if depth:
            depth += (token.key == "(") - (token.key == ")")
            if not depth:
                found.append(expression[start : token.start].strip())
        elif previous == "(" and token.key in _QUERY_STARTS:
            depth, start = 1, token.start
        previous = token.key
    return found


def _assignment(name: str, value: str, lexicon: Lexicon) -> list[str]:
    value = value.strip()
    first, second = [
        *(token.key for token, _ in zip(tokens(value, lexicon), range(2), strict=False)),
        "",
        "",
    ][:2]
    if (first, second) == ("ASYNC", "("):
        return _assignment(name, value[len(first) :], lexicon)
    if first == "(" and (second in DML_VERBS or second in ("EXECUTE", "CALL", "CREATE")):
        return [value[1:-1].strip()]  # a RESULTSET: the statement runs
    if first in ("EXECUTE", "CALL"):
        return [value]
    return [f"SET {name} = ({value})" if first in _QUERY_STARTS else f"SET {name} = {value}"]


def declaration(sql: str, lexicon: Lexicon) -> list[str]:
    """`name [type] [:= value]`, or `name CURSOR FOR query`."""
    outer = list(top_level(sql, lexicon))
    if not outer or (len(outer) > 1 and outer[1].key == "EXCEPTION"):
        return []
    for token in outer[1:]:
        if token.key in (":=", "=", "DEFAULT", "FOR"):
            return _assignment(outer[0].text, sql[token.end :], lexicon)
    return [f"SET {outer[0].text} = NULL"]


def loop_header(keyword: str, header: str, lexicon: Lexicon) -> list[str]:
    """What stands between WHILE or FOR and the loop's body."""
    outer = list(top_level(header, lexicon))
    keys = [token.key for token in outer]
    split = next((index for index, key in enumerate(keys) if key in ("IN", "AS")), 0)
    if keyword == "WHILE" or not split:
        return queries_in(header, lexicon)
    name, source = header[: outer[split].start].strip(), header[outer[split].end :]
    is_range = "TO" in keys or (".." in source and _QUERY_STARTS.isdisjoint(keys))
    if is_range:
        return [*queries_in(source, lexicon), f"SET {name} = NULL"]
    if keyword == "FOREACH":
        return _assignment(outer[0].text, header[outer[min(split + 1, len(outer) - 1)].end :], lexicon)
    return _assignment(f"({name})" if "," in name else name, source, lexicon)


def in_block(sql: str, lexicon: Lexicon) -> list[str]:
    """A statement inside BEGIN and END."""
    following = tokens(sql, lexicon)
    head = next(following, None)
    if head is None:
        return []
    second = next(following, head)
    if head.key == "LET":
        return declaration(sql[head.end :], lexicon)
    if second.key in (":=", "="):
        return _assignment(head.text, sql[second.end :], lexicon)
    if (head.key, second.key) == ("ASYNC", "("):
        return [sql[second.end : sql.rfind(")")].strip()]
    if head.key == "PERFORM":
        return ["SELECT" + sql[head.end :]]
    if (head.key, second.key) == ("RETURN", "QUERY"):
        return [sql[second.end :].strip()]
    if head.key in _CONTROL or second.key == "DIAGNOSTICS":
        query = next((token for token in top_level(sql, lexicon) if token.key in ("SELECT", "EXECUTE")), None)
        return [sql[query.start :]] if query else queries_in(sql, lexicon)
    if lexicon.scripting == "sections" and "into" in sql.lower():
        return _into_variables(sql, lexicon)
    return [sql]


def _into_variables(sql: str, lexicon: Lexicon) -> list[str]:
    """In a block, `SELECT … INTO x` fills a variable, and makes no table."""
    outer = list(top_level(sql, lexicon))
    keys = [token.key for token in outer]
    verb = next((key for key in keys if key in DML_VERBS or key in ("SELECT", "FETCH")), "")
    after = (
        0 if verb in ("SELECT", "FETCH") else keys.index("RETURNING") if "RETURNING" in keys else len(keys)
    )
    if "INTO" not in keys[after:]:
        return [sql]
    into = keys.index("INTO", after)
    names, index = [], into + 1
    while index < len(keys):
        if keys[index] in ("TEMP", "TEMPORARY", "TABLE", "OUTFILE"):
            return [sql]
        if keys[index] not in ("STRICT", ":", ","):
            names.append(outer[index].text)
            if keys[index + 1 : index + 2] != [","]:
                break
        index += 1
    if index >= len(keys) or keys[index + 1 : index + 2] == ["."]:
        return [sql]
    rest = (sql[: outer[into].start] + sql[outer[index].end :].lstrip()).strip()
    if verb == "FETCH":
        left = names[0] if len(names) == 1 else f"({', '.join(names)})"
        return [f"SET {left} = {outer[into - 1].text}"]
    if verb != "SELECT":
        return [f"WITH returned AS ({rest}) SET ({', '.join(names)}) = (SELECT * FROM returned)"]
    return [f"SET {names[0]} = ({rest})" if len(names) == 1 else f"SET ({', '.join(names)}) = ({rest})"]
