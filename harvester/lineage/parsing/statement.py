"""The tokens of one statement."""

from collections.abc import Callable

from sqlglot import exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenType

from harvester.dialects import Rules
from harvester.lineage.parsing.grammar import grammar
from harvester.lineage.unresolved import Unresolved

DEEPEST = 200  # of brackets and CASEs; the parser is compiled, and could overflow the machine's stack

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
_NESTS = OPENS | CLOSES | {TokenType.CASE, TokenType.END}


class Statement:
    """The tokens of a statement, and where each bracket closes."""

    __slots__ = ("closers", "grammar", "held", "rules", "sql", "tokens", "upper", "words")

    def __init__(self, sql: str, rules: Rules) -> None:
        self.sql = sql
        self.upper = sql.upper()  # to rule a word out without a walk
        self.rules = rules
        self.held: Callable[[str], str | None] = lambda variable: None  # for IDENTIFIER(variable)
        self.grammar = grammar(rules)
        try:
            self.tokens = self.grammar.tokenizer.tokenize(sql)
        except TokenError as error:
            raise Unresolved(detail="a quote or comment is not closed") from error
        if "/*+" in sql:
            self.tokens = [token for token in self.tokens if token.token_type is not TokenType.HINT]
        while self.tokens and self.tokens[-1].token_type is TokenType.SEMICOLON:
            self.tokens.pop()
        # Each keyword, bare name or sign in upper case; empty for anything quoted.
        self.words = ["" if token.token_type in _NOT_WORDS else token.text.upper() for token in self.tokens]
        self.closers: dict[int, int] = {}
        self._pair_brackets()

    def _pair_brackets(self) -> None:
        tokens = self.tokens
        opened: list[int] = []
        cases = 0
        for at, kind in [(at, t.token_type) for at, t in enumerate(tokens) if t.token_type in _NESTS]:
            if kind in OPENS:
                opened.append(at)
            elif kind is TokenType.CASE:
                cases += tokens[at - 1].token_type is not TokenType.DOT
            elif kind is TokenType.END:
                cases = max(cases - 1, 0)
            elif opened:
                start = opened.pop()
                self.closers[start] = at
                if start and kind is TokenType.R_PAREN:
                    self._mark_call(start - 1, at)
            if len(opened) + cases > DEEPEST:
                raise Unresolved("too_complex", f"nested more than {DEEPEST} deep")
        if opened:
            raise Unresolved(detail="a bracket is not closed")

    def _mark_call(self, name: int, closer: int) -> None:
        word, tokens = self.words[name], self.tokens
        if word in self.grammar.rewritten_functions:
            # Keeps the call as written: sqlglot would rename it, and move or refuse arguments.
            tokens[closer].comments = [exp.SQLGLOT_ANONYMOUS]
        if word in self.rules.constructors or (
            word in _TIME_TYPES and tokens[name + 2].token_type is not TokenType.NUMBER
        ):
            # sqlglot would first try it as a type, which doubles the work at each level of nesting.
            tokens[name].token_type = TokenType.VAR
