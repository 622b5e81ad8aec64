"""SQL in strings. What is run from a constant string takes the place of its EXECUTE."""

import re
from itertools import islice, pairwise

from harvester.dialects.lexicon import Lexicon
from harvester.scripts.clauses import top_level
from harvester.scripts.lexer import Token, string_value, tokens

_RUNS_STRING = re.compile(r"(?:exec|execute|do)\b", re.I)
_BEFORE_STRING = {"IMMEDIATE", "(", "N", "SP_EXECUTESQL", "SYS", ".", "LANGUAGE", "PLPGSQL"}
_AFTER_STRING = {")", "USING", "INTO", "LANGUAGE", ","}
_IS_QUERY = re.compile(r"[\s(]*(?:select|with)\b", re.I)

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
