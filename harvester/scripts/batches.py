"""Where a T-SQL statement ends, since it needs no semicolon."""

from harvester.dialects.lexicon import Lexicon
from harvester.scripts.lexer import Token, tokens
from harvester.scripts.words import words

_DML = words("select insert update delete merge")
# WITH is not among these: it starts a statement only after a semicolon.
_STARTS = _DML | words(
    """alter begin break close commit continue create deallocate declare drop else end exec execute fetch go
    goto grant if open print raiserror return revoke rollback save set throw truncate use waitfor while"""
)
# A statement cannot end in one of these.
_UNFINISHED = words("union all except intersect then as for or on , . grant revoke deny rows row bulk")
# The keywords that are a statement's own, once each.
_OWN = {
    "INSERT": words("select exec execute"),
    "UPDATE": words("set"),
    "WITH": _DML,
    "ALTER": words("alter drop set"),
}


def statement_end(text: str, head: Token, lexicon: Lexicon) -> int:
    """The end of the statement, or of the condition, that starts with `head`."""
    verb, previous, depth = head.key, head, int(head.key == "(")
    own = _OWN.get(verb, frozenset())
    for token in tokens(text, lexicon, head.end):
        key = token.key
        if key == ";":
            break
        if not depth and key == "VALUES":
            own = frozenset()
        elif not depth and (previous.key, key) == ("AS", "WITH"):
            verb, own = key, _OWN[key]
        elif not depth and key in own:
            verb, own = key, _OWN.get(key, frozenset()) if verb == "WITH" else frozenset()
        elif not depth and key in _STARTS and _starts_statement(text, verb, previous, token):
            break
        depth = max(0, depth + (key in ("(", "CASE")) - (key in (")", "END")))
        previous = token
    return previous.end


def _starts_statement(text: str, verb: str, previous: Token, token: Token) -> bool:
    if token.key == "GO":
        return "\n" in text[previous.end : token.start]
    if previous.key in _UNFINISHED and not (verb == "SET" and previous.key == "ON"):
        return False
    if token.key == "SET" and verb == "MERGE":
        return False
    if token.key == "IF":
        return previous.key not in ("TABLE", "VIEW", "COLUMN", "INDEX", "SCHEMA", "PROCEDURE", "CONSTRAINT")
    return True
