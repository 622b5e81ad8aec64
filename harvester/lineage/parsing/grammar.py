"""One tokenizer and parser for each dialect and thread, made once."""

import logging
import threading

from sqlglot import Dialect
from sqlglot.tokenizer_core import TokenType
from sqlglot.tokens import Tokenizer

from harvester.dialects import Rules

logging.getLogger("sqlglot").disabled = True  # its warnings quote the SQL, literals and all

_made = threading.local()


class Grammar:
    def __init__(self, rules: Rules) -> None:
        dialect = Dialect.get_or_raise(rules.grammar or rules.name)
        base = dialect.tokenizer_class
        changes = {
            "COMMANDS": set(),  # or all that follows CALL, EXECUTE or RENAME becomes one string
            "KEYWORDS": base.KEYWORDS | {"MATCH_RECOGNIZE": TokenType.MATCH_RECOGNIZE},
            "IDENTIFIERS": [*base.IDENTIFIERS, *rules.also_quotes_names],
        }
        tokenizer = type("Tokenizer", (base,), changes)
        self.tokenizer: Tokenizer = tokenizer(dialect=dialect)
        self.parser = dialect.parser()
        self.first_index: int = dialect.INDEX_OFFSET
        self.null_ordering: str = dialect.NULL_ORDERING
        parser = dialect.parser_class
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
