"""Procedural statements, said again in the plain SQL that the resolver reads.

A variable is set by SET, and SQL that is run from a constant string takes the place of its EXECUTE.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.lexer import Token, string_value, tokens
from harvester.scripts.verbs import DML_VERBS, verbs_that

TYPE_STARTS = words(":= DEFAULT VARCHAR STRING TEXT NUMBER INT INTEGER BOOLEAN DATE TIMESTAMP FLOAT")
_QUERY_STARTS = words("SELECT WITH")
# These move no data, but for the queries that they may hold.
_CONTROL = verbs_that("steers")

_RUNS_STRING = re.compile(r"(?:exec|execute|do)\b", re.I)
_BEFORE_STRING = {"IMMEDIATE", "(", "N", "SP_EXECUTESQL", "SYS", ".", "LANGUAGE", "PLPGSQL"}
_AFTER_STRING = {")", "USING", "INTO", "LANGUAGE", ","}
_IS_QUERY = re.compile(r"[\s(]*(?:select|with)\b", re.I)

_ASSIGNS = re.compile(
    r"(?:set\s+(?:var(?:iable)?\s+)?|select\s+(?=@))(\([^()]*\)|[@\w]+)\s*\S?=|(?:fetch|select)\b.*?\binto\s([@:\w\s,]+)",
    re.I | re.S,
)
_NAME = re.compile(r"[^\W\d]\w*|'")
_MOST_ROUNDS = 4

_TABLE = r"[^\s(),;]+"
_KIND = r"(?:table|view)"
_QUERY = r"[\s(]*(?:select|with|values)\b"
# Its words stay in the template, so it must not be prose that happens to start with a verb.
_WRITE = re.compile(
    rf"""\s*+(?:
        insert \s++ (?:(?:into|overwrite|table)\s++){{0,2}} {_TABLE} \s*+ (?:\([^()]*+\))? {_QUERY}
      | merge \s++ (?:into\s++)? {_TABLE} \s++ (?:(?:as\s++)?\w++\s++)? using \b
      | update \s++ {_TABLE} \s++ (?:(?:as\s++)?\w++\s++)? set \s++ [^\s=]++ \s*+ =
      | delete \s++ from \s++ {_TABLE} (?: [\s;]*+$ | \s++ (?:(?:as\s++)?\w++\s++)? (?:where|using) \b )
      | (?: truncate \s++ table | drop \s++ {_KIND} (?:\s++if\s++exists)? ) \s++ {_TABLE} [\s;]*+$
      | create \s++ (?:\w++\s++){{0,4}}? {_KIND} \s++ (?:if\s++not\s++exists\s++)? {_TABLE} \s++ as {_QUERY}
    )""",
    re.I | re.X,
)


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


def further_rounds(body: list[str]) -> int:
    """How often a loop's body is read again, so that what one round assigns reaches the next.

    A counter, as in `SET i = i + 1`, brings nothing new.
    """
    used: set[str] = set()
    carried = 0
    for sql in body:
        names = set(_NAME.findall(sql.lower()))
        if found := _ASSIGNS.match(sql):
            assigned = set(_NAME.findall((found[1] or found[2]).lower()))
            carried += bool(assigned & used and names - assigned - {"set"})
        used |= names
    return min(carried, _MOST_ROUNDS)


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


def constant_sql(sql: str, lexicon: Lexicon) -> str | None:
    """The SQL that DO or EXECUTE IMMEDIATE runs, if it is given as one string."""
    if not _RUNS_STRING.match(sql):
        return None
    head = list(islice(tokens(sql, lexicon), 1, 10))
    start = next((index for index, token in enumerate(head) if token.key not in _BEFORE_STRING), None)
    if start is None or head[start].kind != "string":
        return None
    after = [token.key for token in head[start + 1 : start + 3]]
    if after and (after[0] not in _AFTER_STRING or after[1:] in (["AT"], ["||"])):
        return None
    if after[:1] == ["LANGUAGE"] and after[1:] != ["PLPGSQL"]:
        return None
    inner = string_value(head[start].text, lexicon)
    if inner == "?":
        return None
    return _with_clauses(inner, sql[head[start].end :], lexicon) if after else inner


def _with_clauses(inner: str, tail: str, lexicon: Lexicon) -> str:
    """INTO becomes a SET. Each USING value gets a variable of its own, which no column can hide."""
    clauses = _clauses(tail, lexicon)
    settings, variables = [], {}
    for number, (value, name) in enumerate(_arguments(clauses.get("USING", ""), lexicon), 1):
        if any(token.kind in ("word", "name") for token in tokens(value, lexicon)):
            settings.append(f"SET (using__{number}) = {value}; ")
            variables[str(number)] = variables[name] = f"{':' * lexicon.colon_variables}using__{number}"
    inner = _bound(inner, variables, lexicon) if variables else inner
    if "INTO" in clauses and _IS_QUERY.match(inner):
        names = re.sub(r"(?i)^strict\s+", "", clauses["INTO"])
        inner = f"SET ({names}) = ({inner.strip().rstrip(';')}\n)"
    return "".join(settings) + inner


def _clauses(tail: str, lexicon: Lexicon) -> dict[str, str]:
    starts = [token for token in top_level(tail, lexicon) if token.key in ("INTO", "USING")]
    ends = [*(token.start for token in starts[1:]), len(tail)]
    return {token.key: tail[token.end : end].strip() for token, end in zip(starts, ends, strict=False)}


def _arguments(listed: str, lexicon: Lexicon) -> list[tuple[str, str]]:
    """Each value, and its name if it has one."""
    if [token.key for token in top_level(listed, lexicon)] == ["(", ")"] and not _IS_QUERY.match(listed):
        listed = listed[1:-1]
    items: list[list[Token]] = [[]]
    for token in top_level(listed, lexicon):
        if token.key == ",":
            items.append([])
        else:
            items[-1].append(token)
    return [
        (listed[item[0].start : item[-3].end], item[-1].key)
        if len(item) > 2 and item[-2].key == "AS"
        else (listed[item[0].start : item[-1].end], "")
        for item in items
        if item
    ]


def _bound(sql: str, variables: dict[str, str], lexicon: Lexicon) -> str:
    """Put variables in the places of `?`, `$1`, `:1`, `:name` and `@name`."""
    pieces, done, count = [], 0, 0
    sigil = "$" if lexicon.dollar_parameters else ":"
    for before, token in pairwise(tokens(sql, lexicon)):
        start, name = token.start, ""
        if token.key == "?" and not lexicon.dollar_parameters:
            count += 1
            name = str(count)
        elif token.key.startswith("@"):
            name = token.key[1:]
        elif before.key == sigil and before.end == start and not sql[before.start - 1].isalnum():
            start, name = before.start, token.text.upper()
        if name and name in variables:
            pieces += [sql[done:start], variables[name]]
            done = token.end
    return "".join(pieces) + sql[done:]


def is_plain_write(text: str) -> bool:
    """Whether a string that a script keeps in a variable is SQL, to be run later."""
    return _WRITE.match(text) is not None
