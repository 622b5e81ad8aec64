"""Has sqlglot parse a stretch of tokens."""

from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from harvester.lineage.parsing import joins, postgres
from harvester.lineage.parsing.repairs import keyword, repaired
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.reasons import Unresolved

_PIPELINE = "|>"  # starts the name of the table that stands for a pipeline
_AFTER_FROM = frozenset({"LATERAL", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "SORT BY", "LIMIT"})
_SELECT_FROM = [keyword("SELECT"), Token.number(1), keyword("FROM")]


@dataclass(frozen=True, slots=True)
class Pipeline:
    """A query in pipe syntax. sqlglot knows few of the operators, and loses aliases in those."""

    start: Tokens
    operators: list[Tokens]


class Trees:
    def __init__(self) -> None:
        self.pipelines: dict[str, Pipeline] = {}

    def query(self, tokens: Tokens) -> exp.Expr:
        if tokens.sees("TABLE") and tokens.word(1) != "(" and tokens.find("|>") is None:
            rest = Tokens(tokens.statement, tokens.at + 1, tokens.end)
            return self._parse(rest, [keyword("SELECT"), keyword("*"), keyword("FROM")], [])
        return self._parse(tokens, [], [])

    def query_without(self, tokens: Tokens, start: int, end: int) -> exp.Expr:
        """Parse a query but for some of its tokens."""
        statement = tokens.statement
        return self._parse(Tokens(statement, end, tokens.end), statement.tokens[tokens.at : start], [])

    def query_from(self, select: Tokens, source: Tokens) -> exp.Expr:
        """Parse a SELECT whose FROM clause stands elsewhere."""
        items = select.until(_AFTER_FROM)
        return self._parse(source, items.tokens(), select.tokens())

    def expression(self, tokens: Tokens) -> exp.Expr:
        if (column := _plain_column(tokens)) is not None:
            return column
        tree = self._parse(tokens, [*_SELECT_FROM[:2], keyword("WHERE")], [])
        if type(tree) is not exp.Select:
            raise Unresolved(detail="an expression was expected")
        found: exp.Expr = tree.args["where"].this
        return found

    def select(self, tokens: Tokens) -> exp.Expr:
        """Parse what follows the word SELECT."""
        return self._parse(tokens, [keyword("SELECT")], [])

    def sources(self, tokens: Tokens) -> exp.Expr:
        """Parse what follows the word FROM, as a SELECT."""
        return self._parse(tokens, _SELECT_FROM, [])

    def clause(self, tokens: Tokens) -> exp.Expr:
        """Parse what follows a table, as a SELECT."""
        return self._parse(tokens, [*_SELECT_FROM, Token.var("_")], [])

    def _parse(self, stretch: Tokens, before: list[Token], after: list[Token]) -> exp.Expr:
        statement = stretch.statement
        tokens = self._without_pipelines(stretch) if "|>" in statement.sql else stretch.tokens()
        tokens = before + tokens + after
        words = statement.words[stretch.at : stretch.end] + [token.text.upper() for token in before + after]
        is_postgres = statement.rules.own_syntax
        if is_postgres and not postgres.MISREAD.isdisjoint(words):
            tokens = postgres.restated(tokens)
        if (count := words.count("JOIN")) > joins.FEW and count - words.count("ON") > joins.FEW:
            tokens = joins.with_conditions(tokens)
        parser = statement.grammar.parser
        # Backtracking can be exponential, and nothing can interrupt compiled code.
        parser.max_nodes = 100_000 + 50 * len(tokens)
        try:
            try:
                trees = parser.parse(tokens, statement.sql)
            except SqlglotError:
                if (mended := repaired(tokens, postgres.AFTER_FAILURE if is_postgres else {})) is None:
                    raise
                trees = parser.parse(mended, statement.sql)
        except SqlglotError as error:
            if "Maximum number of AST nodes" in str(error):
                raise Unresolved("too_complex", "parsing it would take too long") from error
            raise Unresolved(detail="it could not be parsed") from error
        if len(trees) != 1 or trees[0] is None:
            raise Unresolved(detail="one query was expected")
        return trees[0]

    def _without_pipelines(self, stretch: Tokens) -> list[Token]:
        tokens, closers = stretch.statement.tokens, stretch.statement.closers
        kept: list[Token] = []
        at = stretch.at
        if stretch.find("|>") is not None:
            start, *operators = stretch.copy().split("|>")
            name = f"{_PIPELINE}{stretch.at}"
            self.pipelines[name] = Pipeline(start, operators)
            return [keyword("SELECT"), keyword("*"), keyword("FROM"), Token(TokenType.IDENTIFIER, name)]
        while at < stretch.end:
            kept.append(tokens[at])
            if at in closers:
                kept += self._without_pipelines(Tokens(stretch.statement, at + 1, closers[at]))
            at = closers.get(at, at + 1)
        return kept


def _plain_column(tokens: Tokens) -> exp.Expr | None:
    """Most values in a MERGE are `alias.column`, which is not worth starting the parser for."""
    if tokens.end - tokens.at != 3 or tokens.word(1) != "." or not tokens.is_name():
        return None
    table, _, column = [
        exp.Identifier(this=t.text, quoted=t.token_type is TokenType.IDENTIFIER) for t in tokens.tokens()
    ]
    return exp.Column(this=column, table=table)
