"""The tokens of a statement. We read its frame token by token, skipping what lineage does not need."""

import logging
import re
import threading
from collections.abc import Callable, Container, Iterator, Mapping

from sqlglot import Dialect, exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from harvester.dialects import Rules
from harvester.lineage.reasons import Unresolved
from harvester.masking.literals import is_masked
from harvester.scripts.lexer import KEYWORDS, opaque_tokens
from harvester.scripts.verbs import QUERY_VERBS

logging.getLogger("sqlglot").disabled = True  # its warnings quote the SQL, literals and all

_made = threading.local()

DEEPEST = 200  # of brackets and CASEs; the parser is compiled, and could overflow the machine's stack
DEEPEST_RETRIED = 12  # of brackets that the parser reads more than once
WRITTEN = "written:"  # starts a comment that tells a call's name, which sqlglot would change

STRINGS = frozenset(
    {
        TokenType.STRING,
        TokenType.RAW_STRING,
        TokenType.NATIONAL_STRING,
        TokenType.HEREDOC_STRING,
        TokenType.BYTE_STRING,
        TokenType.UNICODE_STRING,
    }
)
_NOT_WORDS = STRINGS | {TokenType.IDENTIFIER}
OPENS = frozenset({TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE})
CLOSES = frozenset({TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE})
_TIME_TYPES = frozenset({"DATE", "DATETIME", "TIME", "TIMESTAMP"})
_MARKED = OPENS | CLOSES | _NOT_WORDS | {TokenType.CASE, TokenType.END}
# Looking up a member of an enum is slow, and these are needed for most tokens.
_CASE, _END, _R_PAREN, _VAR = TokenType.CASE, TokenType.END, TokenType.R_PAREN, TokenType.VAR

_ENDS_NAME = OPENS | CLOSES | STRINGS | {TokenType.COMMA, TokenType.EQ, TokenType.SEMICOLON}
_CONSTANT = STRINGS | {
    *(
        TokenType.NUMBER,
        TokenType.NULL,
        TokenType.TRUE,
        TokenType.FALSE,
        TokenType.DASH,
        TokenType.PLACEHOLDER,
    ),
    *(TokenType.L_PAREN, TokenType.R_PAREN, TokenType.COMMA),
}
_IN_NAME = frozenset({TokenType.VAR, TokenType.IDENTIFIER, TokenType.DOT})
_NESTED_TYPES = frozenset({"STRUCT", "ARRAY", "MAP", "RANGE", "TABLE"})
_MAY_NEST = _NESTED_TYPES | {"CASE", "END", "(", "[", "{"}
_CROWDED_PARAMETER = re.compile(r"(?<![\w$])\$\d++(?=\S)")
_LOCK = re.compile(
    r"\w+ (?:\S* ){0,4}?(?:FOR |IN )?(?:ACCESS|READ|WRITE|EXCLUSIVE|SHARE) (?:MODE )?(?:NOWAIT )?"
)

Name = list[tuple[str, bool]]  # each part, and whether it was quoted


class Grammar:
    """One tokenizer and parser for each dialect and thread, made once."""

    def __init__(self, rules: Rules) -> None:
        dialect = Dialect.get_or_raise(rules.grammar or rules.name)
        base = dialect.tokenizer_class
        changes: dict[str, object] = {
            "COMMANDS": set(),  # or all that follows CALL, EXECUTE or RENAME becomes one string
            "KEYWORDS": base.KEYWORDS | {"MATCH_RECOGNIZE": TokenType.MATCH_RECOGNIZE},
            "IDENTIFIERS": [*base.IDENTIFIERS, *rules.also_quotes_names],
        }
        if rules.lexicon.dollar_quotes == "plain" and "$$" not in base.RAW_STRINGS:
            changes["RAW_STRINGS"] = [*base.RAW_STRINGS, "$$"]
        tokenizer = type("Tokenizer", (base,), changes)
        self.tokenizer: Tokenizer = tokenizer(dialect=dialect)
        self.parser = dialect.parser()
        self.first_index: int = dialect.INDEX_OFFSET
        self.null_ordering: str = dialect.NULL_ORDERING
        parser = dialect.parser_class
        # The words that may be more than a name to the parser.
        self.reserved = KEYWORDS.union(
            (phrase.split()[0] for phrase in base.KEYWORDS),
            parser.NO_PAREN_FUNCTION_PARSERS,
            rules.short_verbs,
            ["INFORMATION_SCHEMA"],
        )
        self.name_quotes = set(rules.lexicon.name_quotes) & {*base.IDENTIFIERS, *rules.also_quotes_names}
        self.retried = frozenset(parser.TYPE_TOKENS) | {TokenType.OFFSET}
        self.built_in_functions = parser.FUNCTIONS.keys()
        self.rewritten_functions = frozenset(parser.FUNCTIONS) - {
            *parser.FUNCTION_PARSERS,
            "TABLE",
            "COLUMNS",
        }


def grammar(rules: Rules) -> Grammar:
    made: dict[str, Grammar] = _made.__dict__
    if rules.name not in made:
        made[rules.name] = Grammar(rules)
    return made[rules.name]


def _without_globs(sql: str, rules: Rules) -> str:
    """sqlglot takes the star in `@stage/*/a` for the start of a comment. Each token keeps its place."""
    if "/*" not in sql:
        return sql
    pieces: list[str] = []
    done = 0
    for token in opaque_tokens(sql, rules.lexicon):
        if token.kind == "location":
            pieces += sql[done : token.start], token.text.replace("*", "_")
            done = token.end
    return "".join(pieces) + sql[done:]


def _parameters_apart(sql: str, rules: Rules) -> str:
    """sqlglot takes `$1,$2` for a dollar quote with the tag `1,`."""
    if not (rules.lexicon.dollar_parameters and "$" in sql and _CROWDED_PARAMETER.search(sql)):
        return sql
    pieces: list[str] = []
    done = 0
    for token in opaque_tokens(sql, rules.lexicon):
        pieces += _CROWDED_PARAMETER.sub(r"\g<0> ", sql[done : token.start]), token.text
        done = token.end
    return "".join(pieces) + _CROWDED_PARAMETER.sub(r"\g<0> ", sql[done:])


def _in_long_words(tokens: list[Token], short_verbs: Mapping[str, str]) -> list[Token]:
    """Teradata's SEL is SELECT, and its LOCKING … FOR ACCESS says nothing of lineage."""
    texts = ["" if token.token_type in _NOT_WORDS else token.text.upper() for token in tokens]
    locks: set[int] = set()
    for at, word in enumerate(texts):
        if word in short_verbs and (not at or texts[at - 1] != "."):
            tokens[at].text = short_verbs[word]
            tokens[at].token_type = Tokenizer.KEYWORDS[short_verbs[word]]
        elif word in ("LOCK", "LOCKING") and (lock := _LOCK.match(" ".join(texts[at : at + 10]) + " ")):
            locks.update(range(at, at + lock[0].count(" ")))
    return [token for at, token in enumerate(tokens) if at not in locks]


class Statement:
    """The tokens of a statement, and where each bracket closes."""

    __slots__ = ("closers", "grammar", "held", "rules", "sql", "tokens", "upper", "words")

    def __init__(self, sql: str, rules: Rules) -> None:
        self.sql = sql = _parameters_apart(sql, rules)
        self.upper = sql.upper()  # to rule a word out without a walk
        self.rules = rules
        self.held: Callable[[str], str | None] = lambda variable: None  # for IDENTIFIER(variable)
        self.grammar = grammar(rules)
        try:
            self.tokens = self.grammar.tokenizer.tokenize(_without_globs(sql, rules))
        except TokenError as error:
            raise Unresolved(detail="a quote or comment is not closed") from error
        if rules.short_verbs:
            self.tokens = _in_long_words(self.tokens, rules.short_verbs)
            self.upper += " ".join(rules.short_verbs.values())
        if "/*+" in sql:
            self.tokens = [token for token in self.tokens if token.token_type is not TokenType.HINT]
        while self.tokens and self.tokens[-1].token_type is TokenType.SEMICOLON:
            self.tokens.pop()
        # Each keyword, bare name or sign in upper case; empty for anything quoted.
        self.words = [token.text.upper() for token in self.tokens]
        self.closers: dict[int, int] = {}
        self._pair_brackets()

    def _pair_brackets(self) -> None:
        tokens = self.tokens
        opened: list[int] = []
        cases, is_deep = 0, False
        for at in [at for at, token in enumerate(tokens) if token.token_type in _MARKED]:
            kind = tokens[at].token_type
            if kind in _NOT_WORDS:
                self.words[at] = ""
                continue
            if kind in OPENS:
                opened.append(at)
            elif kind is _CASE:
                cases += tokens[at - 1].token_type is not TokenType.DOT
            elif kind is _END:
                cases = max(cases - 1, 0)
            elif opened:
                start = opened.pop()
                self.closers[start] = at
                if start and kind is _R_PAREN:
                    self._mark_call(start - 1, at)
            if len(opened) + cases > DEEPEST_RETRIED:
                is_deep = True
                if len(opened) + cases > DEEPEST:
                    raise Unresolved("too_complex", f"nested more than {DEEPEST} deep")
        if opened:
            raise Unresolved(detail="a bracket is not closed")
        if is_deep:
            self._limit_retries()

    def _limit_retries(self) -> None:
        """The parser reads `struct(…)` as a type and again as a call, and cannot be stopped meanwhile."""
        tokens, retried = self.tokens, self.grammar.retried
        ends: list[int] = []
        for start in sorted(self.closers):
            while ends and ends[-1] < start:
                ends.pop()
            if tokens[start - 1].token_type in retried and not self._is_field_type(start - 1):
                ends.append(self.closers[start])
            if len(ends) > DEEPEST_RETRIED:
                raise Unresolved("too_complex", f"constructors are nested more than {DEEPEST_RETRIED} deep")

    def _is_field_type(self, at: int) -> bool:
        """As the inner one in `STRUCT(a STRUCT(b INT))`, which can be nothing else."""
        return self.words[at] != "OFFSET" and self.tokens[at - 1].token_type in (_VAR, TokenType.IDENTIFIER)

    def _mark_call(self, name: int, closer: int) -> None:
        word, tokens = self.words[name], self.tokens
        if word in self.grammar.rewritten_functions:
            # Keeps the call as written: sqlglot would rename it, and move or refuse arguments.
            tokens[closer].comments = [exp.SQLGLOT_ANONYMOUS]
        elif self.rules.own_syntax and word in self.grammar.parser.FUNCTION_PARSERS:
            tokens[name].comments = [WRITTEN + word]
        if word in self.rules.constructors or (
            word in _TIME_TYPES and tokens[name + 2].token_type is not TokenType.NUMBER
        ):
            # sqlglot would first try it as a type, which doubles the work at each level of nesting.
            tokens[name].token_type = TokenType.VAR


class Tokens:
    """A stretch of a statement's tokens, consumed from its start. It is true while any remain."""

    __slots__ = ("at", "end", "statement")

    def __init__(self, statement: Statement, at: int, end: int) -> None:
        self.statement = statement
        self.at = at
        self.end = end

    def __bool__(self) -> bool:
        return self.at < self.end

    def copy(self) -> "Tokens":
        return Tokens(self.statement, self.at, self.end)

    def tokens(self) -> list[Token]:
        return self.statement.tokens[self.at : self.end]

    def text(self) -> str:
        tokens = self.statement.tokens
        return self.statement.sql[tokens[self.at].start : tokens[self.end - 1].end + 1] if self else ""

    def word(self, ahead: int = 0) -> str:
        """A keyword, bare name or sign, in upper case. Empty for anything quoted, and past the end."""
        at = self.at + ahead
        return self.statement.words[at] if 0 <= at < self.end else ""

    def sees(self, *words: str) -> bool:
        end = self.at + len(words)
        return end <= self.end and tuple(self.statement.words[self.at : end]) == words

    def take(self, *words: str) -> bool:
        if self.word() != words[0] or (len(words) > 1 and not self.sees(*words)):
            return False
        self.at += len(words)
        return True

    def take_any(self, *choices: str) -> str:
        word = self.word()
        if word not in choices:
            return ""
        self.at += 1
        return word

    def expect(self, *words: str) -> None:
        if not self.take(*words):
            raise Unresolved(detail=f"{' '.join(words)} was expected")

    def skip(self) -> None:
        """Pass one token, or a whole bracket."""
        self.at = self.statement.closers.get(self.at, self.at) + 1

    def string(self) -> str | None:
        if not self or self.statement.tokens[self.at].token_type not in STRINGS:
            return None
        self.at += 1
        return self.statement.tokens[self.at - 1].text

    def group(self) -> "Tokens":
        """Consume a bracket, and give what is in it."""
        if not self or self.at not in self.statement.closers:
            raise Unresolved(detail="a bracket was expected")
        start = self.at
        self.skip()
        return Tokens(self.statement, start + 1, self.at - 1)

    def touching(self) -> str:
        """Consume tokens up to the next space, and give their text."""
        tokens, start = self.statement.tokens, self.at
        while self and (self.at == start or tokens[self.at].start <= tokens[self.at - 1].end + 1):
            if self.word() in ("(", ")"):
                break
            self.at += 1
        return Tokens(self.statement, start, self.at).text()

    def is_constant(self) -> bool:
        """Whether it holds only literals, brackets and commas."""
        return all(token.token_type in _CONSTANT for token in self.tokens())

    def is_name(self) -> bool:
        return all(token.token_type in _IN_NAME for token in self.tokens())

    def is_one_group(self) -> bool:
        return self.statement.closers.get(self.at) == self.end - 1

    def sees_query(self) -> bool:
        ahead = 0
        while self.word(ahead) == "(":
            ahead += 1
        word = self.word(ahead)
        return word in QUERY_VERBS and self.word(ahead + 1) not in (",", ")")

    def until(self, words: Container[str]) -> "Tokens":
        """Consume up to the first of some words that is outside brackets and CASEs, or else everything."""
        start, cases, end = self.at, 0, self.end
        own, closers = self.statement.words, self.statement.closers
        while (at := self.at) < end:
            while (word := own[at]) not in words and word not in _MAY_NEST and at + 1 < end:
                at += 1
            self.at = at
            if word in words and not cases and (at == start or not self._is_inside_phrase(word)):
                break
            if word in ("CASE", "END") and not self._is_inside_phrase(word):
                cases = cases + 1 if word == "CASE" else max(cases - 1, 0)
            elif word in _NESTED_TYPES and self.word(1) in ("<", "<>"):
                self._skip_type()
                continue
            self.at = closers.get(self.at, self.at) + 1
        return Tokens(self.statement, start, min(self.at, self.end))

    def _is_inside_phrase(self, word: str) -> bool:
        before = self.word(-1)
        return (before in (".", ":") or (before == "DISTINCT" and word == "FROM")) and word.isalpha()

    def _skip_type(self) -> None:
        start, depth = self.at, 0
        self.at += 1
        while self:
            word = self.word()
            depth += (word == "<") - (len(word) if word in (">", ">>") else 0)
            self.skip()
            if depth <= 0:
                return
        self.at = start + 1  # it was a comparison

    def rest(self) -> "Tokens":
        rest = self.copy()
        self.at = self.end
        return rest

    def split(self, separator: str = ",") -> Iterator["Tokens"]:
        while self:
            if piece := self.until((separator,)):
                yield piece
            self.at += 1

    def find(self, *words: str) -> "Tokens | None":
        """What follows a phrase that is outside brackets. Nothing is consumed."""
        rest = self.copy()
        while rest:
            rest.until(words[:1])
            if rest.take(*words):
                return rest
            rest.skip()
        return None

    def drop_last(self, *words: str) -> bool:
        tail = Tokens(self.statement, self.end - len(words), self.end)
        if tail.at < self.at or not tail.sees(*words):
            return False
        self.end = tail.at
        return True

    def name(self) -> Name:
        """A dotted name. Tokens that touch are one part, as in `my-project`, `#work` and `t$20260101`."""
        tokens, sql = self.statement.tokens, self.statement.sql
        if self.word() in ("IDENTIFIER", "TABLE") and self.word(1) == "(":
            self.at += 1
            return self._name_in_string()
        parts: Name = [("", False)]
        start = self.at
        if start + 1 == self.end and (only := tokens[start]).token_type is _VAR and only.text.isidentifier():
            self.at += 1
            return [(only.text, False)]
        while self and (token := tokens[self.at]).token_type not in _ENDS_NAME:
            if self.at > start and not self._continues_name(tokens[self.at - 1], token):
                break
            quoted = token.token_type is TokenType.IDENTIFIER
            text = token.text if quoted else sql[token.start : token.end + 1]
            first, *others = (
                [text] if quoted and not self.statement.rules.quotes_span_dots else text.split(".")
            )
            parts[-1] = (parts[-1][0] + first, parts[-1][1] or (quoted and bool(first)))
            parts += [(other, quoted) for other in others]
            self.at += 1
        if not parts[-1][0]:
            raise Unresolved(detail="a name was expected")
        return parts

    @staticmethod
    def _continues_name(before: Token, token: Token) -> bool:
        if TokenType.DOT in (before.token_type, token.token_type):
            return True
        if before.token_type is TokenType.IDENTIFIER or token.token_type is TokenType.DCOLON:
            return False
        if token.token_type is TokenType.IDENTIFIER:
            return before.text in ("@", "%", "#") and token.start == before.end + 1
        return token.start <= before.end + 1 and token.token_type is not TokenType.COLON

    def _name_in_string(self) -> Name:
        argument = self.group()
        if argument.text().startswith(("$", ":")) and (held := self.statement.held(argument.text())):
            return parse_name(held, self.statement.rules)
        pieces = [piece.string() if piece.end - piece.at == 1 else None for piece in argument.split("||")]
        if any(not piece or is_masked(piece) for piece in pieces):
            raise Unresolved("dynamic_sql", "a name is computed")
        return parse_name("".join(filter(None, pieces)), self.statement.rules)


def tokens_over(sql: str, rules: Rules) -> Tokens:
    statement = Statement(sql, rules)
    return Tokens(statement, 0, len(statement.tokens))


def parse_name(text: str, rules: Rules) -> Name:
    if not text or is_masked(text):
        raise Unresolved("dynamic_sql", "a name is not in the stored text")
    tokens = tokens_over(text, rules)
    name = tokens.name()
    if tokens:
        raise Unresolved("dynamic_sql", "a name is computed")
    return name
