"""SQL in strings. What is run from a constant string takes the place of its EXECUTE."""

import re
from itertools import islice, pairwise
from typing import NamedTuple

from harvester.dialects.lexicon import Lexicon
from harvester.scripts.clauses import Perhaps, bare, cut, enclosed, items, top_level
from harvester.scripts.lexer import Token, string_literal, string_value, tokens

_RUNS_STRING = re.compile(r"(?:exec|execute|do)\b", re.I)
_BEFORE_STRING = {"IMMEDIATE", "(", "N", "SP_EXECUTESQL", "SYS", ".", "LANGUAGE", "PLPGSQL"}
_AFTER_STRING = {")", "USING", "INTO", "LANGUAGE", ",", "BULK"}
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


_HEAD = re.compile(
    rf"""\s*+(?: (?P<query>[\s(]*+select\b(?!.*\binto\b))
      | (?P<idle>(?:create|alter|drop)\s++(?:\w++\s++)??index|grant|revoke|analy[sz]e|vacuum|comment|show) \b
      | (?: (?:insert|replace|merge) \s++ (?:(?:ignore|into|overwrite|table)\s++)*+
          | update \s++ | delete \s++ from \s++
          | (?P<makes> create \s++ (?:\w++\s++){{0,4}}? {_KIND} \s++ (?:if\s++not\s++exists\s++)?+ ) )
        (?P<table>[^\s(),;%?{{']++) [\s(] )""",
    re.I | re.X | re.S,
)
_RUNS_VALUE = re.compile(
    r"exec(?:ute)?\b\s*+(?:immediate\b|(?:\w*\.)*sp_executesql\b(?:\s*@\w+\s*=)?)?", re.I
)
_GIVES_VALUES = re.compile(r"(?:set|declare|prepare)\b|(?P<selects>select)\s*(?=@)", re.I)
_GIVES_VALUE = re.compile(
    r"\(?([@:]?\w++)\s*+(?:\)\s*+|(?:as\s++)?\w++\s*+(?:\(\s*+\w++\s*+\)\s*+)?)??(\+?=|:=|default\b|from\b)",
    re.I,
)
_MAY_ASSIGN = re.compile(r"(@\w+)\s*(?:\+?=|out)|\binto\s([@:\w\s,]+)|\bset\s*\(([^()]*)\)", re.I)
_MASKED = re.compile(r"\?|#[0-9a-f]{4}")
_MOST_TEXTS = 8


class Head(NamedTuple):
    """What the constant start of joined SQL says."""

    only_reads: bool = False
    table: str = ""  # that it writes
    creates: str = ""  # the words that make the table
    is_query: bool = False


def head_of(start: str) -> Head:
    found = _HEAD.match(start)
    if found is None:
        return Head()
    is_query = bool(found["query"])
    return Head(is_query or bool(found["idle"]), found["table"] or "", found["makes"] or "", is_query)


class _Text(NamedTuple):
    start: str = ""  # as much as is constant
    is_whole: bool = False


class HeldTexts:
    """The SQL that each variable of a script may hold, so that EXECUTE can be given it in place."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        # What each assignment gave, with the number of the branch that it stands in.
        self._given: dict[str, list[tuple[int, list[_Text]]]] = {}
        self._repeated: dict[
            str, list[str]
        ] = {}  # each EXECUTE that a later round may give more, and its SQL

    def further_rounds(self, branches: list[int]) -> list[str]:
        """What a loop that has just ended may have run after its first round."""
        repeated, self._repeated = self._repeated, {}
        return [
            Perhaps(new)
            for sql, old in repeated.items()
            for new in self.follow(sql, branches)
            if new not in old
        ]

    def follow(self, sql: str, branches: list[int], looped: int = 0) -> list[str]:
        """`branches` are the numbers of those that are open, of which the last `looped` are in a loop."""
        if runs := _RUNS_VALUE.match(sql):
            value, word, rest = cut(sql[runs.end() :], self._lexicon, ("INTO", "USING", "BULK", ",", "AT"))
            texts = self._texts(value, branches)
            if word != "AT" and any(text.start for text in texts):
                self._forget(sql, [], branches)
                kind = Perhaps if len(texts) > 1 or isinstance(sql, Perhaps) else str
                literals = (
                    string_literal(text.start, self._lexicon) + " || ?" * (not text.is_whole)
                    for text in texts
                )
                given = [kind(f"EXECUTE IMMEDIATE {literal} {word} {rest}".strip()) for literal in literals]
                if looped and _Text() in self._texts(value, branches[-looped:]):
                    self._repeated[sql] = given
                return given
        names = []
        if (verb := _GIVES_VALUES.match(sql)) and (
            self._given or "'" in sql or '"' in sql or sql.endswith("NULL")
        ):
            listed, _, tables = cut(sql[verb.end() :], self._lexicon, ("FROM",) if verb["selects"] else ())
            for gives in filter(None, map(_GIVES_VALUE.match, items(listed, self._lexicon))):
                names.append(bare(gives[1]).upper())
                value = (
                    f"{names[-1]} + " * (gives[2] == "+=")
                    + gives.string[gives.end() :]
                    + " + ?" * bool(tables)
                )
                self._given.setdefault(names[-1], []).append((branches[-1], self._texts(value, branches)))
        if self._given:
            self._forget(sql, names, branches)
        return [sql]

    def _forget(self, sql: str, but: list[str], branches: list[int]) -> None:
        for found in _MAY_ASSIGN.finditer(sql):
            for name in re.findall(r"\w+", found[found.lastindex or 0].upper()):
                if name not in but and name in self._given:
                    self._given[name].append((branches[-1], [_Text()]))

    def _texts(self, value: str, branches: list[int], depth: int = 0) -> list[_Text]:
        first, *others = items(value, self._lexicon, ("||", "+")) or [""]
        function, _, _ = cut(first, self._lexicon, ("(",))
        if (inside := enclosed(first[len(function) :], self._lexicon)) and depth < _MOST_TEXTS:
            if function.upper() not in ("", "CONCAT", "FORMAT"):
                return [_Text()]
            texts = self._texts(" || ".join(items(inside, self._lexicon)), branches, depth + 1)
            texts = (
                [_Text(text.start) for text in texts]
                if function.upper() == "FORMAT" and "%" in inside
                else texts
            )
        elif (constant := self._constant(first)) is not None:
            texts = [_Text(constant, True)]
        else:
            texts = [] if first.upper() == "NULL" else self._held(bare(first).upper(), branches)
        for constant in map(self._constant, others):
            texts = [
                _Text(text.start + constant, True)
                if text.is_whole and constant is not None
                else _Text(text.start)
                for text in texts or [_Text("", True)]
            ]
        return texts

    def _constant(self, piece: str) -> str | None:
        found = [token for token in islice(tokens(piece, self._lexicon), 3) if token.key != "N"]
        value = string_value(found[0].text, self._lexicon) if [t.kind for t in found] == ["string"] else "?"
        return None if _MASKED.fullmatch(value) else value

    def _held(self, name: str, branches: list[int]) -> list[_Text]:
        """All that it was given, back to an assignment that is sure to have run."""
        found: dict[_Text, None] = {}
        for branch, texts in self._given.get(name, [])[: -4 * _MOST_TEXTS : -1]:
            found |= dict.fromkeys(reversed(texts))
            if branch in branches and len(found) <= _MOST_TEXTS:
                return list(reversed(found))
        return [_Text(), *(text for text in reversed(found) if text.start)][:_MOST_TEXTS]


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
    if tail.lstrip().startswith(","):
        return _with_named_values(inner, items(tail, lexicon)[1:], lexicon)
    clauses = _clauses(tail, lexicon)
    settings, variables = [], {}
    for number, (value, name) in enumerate(_arguments(clauses.get("USING", ""), lexicon), 1):
        value = re.sub(r"(?i)^(?:(?:in|out)\s+)+", "", value)
        if any(token.kind in ("word", "name") for token in tokens(value, lexicon)):
            settings.append(f"SET (using__{number}) = {value}; ")
            variables[str(number)] = variables[name] = f"{':' * lexicon.colon_variables}using__{number}"
    inner = _bound(inner, variables, lexicon) if variables else inner
    if "INTO" in clauses and _IS_QUERY.match(inner):
        names = re.sub(r"(?i)^strict\s+", "", clauses["INTO"])
        inner = f"SET ({names}) = ({inner.strip().rstrip(';')}\n)"
    return "".join(settings) + inner


def _with_named_values(inner: str, arguments: list[str], lexicon: Lexicon) -> str:
    """Those of sp_executesql, which follow the list of its parameters."""
    before, after = [], []
    for argument in arguments:
        name, sign, given = cut(argument, lexicon, ("=",))
        value, output, _ = cut(given, lexicon, ("OUT", "OUTPUT"))
        if sign and name.upper() != value.upper():
            before.append(f"SET ({name}) = {value}; ")
            after += [f"\n; SET ({value}) = {name}"] * bool(output)
    return "".join([*before, inner, *after])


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
            count += 1
            start, name = before.start, str(count) if lexicon.bare_calls else token.text.upper()
        if name and name in variables:
            pieces += [sql[done:start], variables[name]]
            done = token.end
    return "".join(pieces) + sql[done:]


def is_plain_write(text: str) -> bool:
    """Whether a string that a script keeps in a variable is SQL, to be run later."""
    return _WRITE.match(text) is not None
