"""Reads the frame of a statement token by token, skipping what lineage does not need."""

from collections.abc import Container, Iterator

from sqlglot.tokenizer_core import Token, TokenType

from harvester.dialects import Rules
from harvester.lineage.parsing.statement import CLOSES, OPENS, STRINGS, Statement
from harvester.lineage.unresolved import Unresolved
from harvester.masking.literals import is_masked
from harvester.scripts.verbs import QUERY_VERBS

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

Name = list[tuple[str, bool]]  # each part, and whether it was quoted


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
        start, cases = self.at, 0
        own, closers = self.statement.words, self.statement.closers
        while self.at < self.end:
            word = own[self.at]
            if word in words and not cases and (self.at == start or not self._is_inside_phrase(word)):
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
        return word.isalpha() and (before in (".", ":") or (before == "DISTINCT" and word == "FROM"))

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
