"""Where a T-SQL statement ends, since it needs no semicolon."""

from harvester.dialects.base import words
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.lexer import Token, tokens
from harvester.scripts.verbs import DML_VERBS

_DML = DML_VERBS | {"SELECT"}
# WITH is not among these: it starts a statement only after a semicolon.
_STARTS = _DML | words(
    """ALTER BEGIN BREAK CLOSE COMMIT CONTINUE CREATE DEALLOCATE DECLARE DROP ELSE END EXEC EXECUTE FETCH GO
    GOTO GRANT IF OPEN PRINT RAISERROR RETURN REVOKE ROLLBACK SAVE SET THROW TRUNCATE USE WAITFOR WHILE"""
)
# A statement cannot end in one of these.
_UNFINISHED = words("UNION ALL EXCEPT INTERSECT THEN AS FOR OR ON , . GRANT REVOKE DENY ROWS ROW BULK")
# The keywords that are a statement's own, once each.
_OWN = {
    "INSERT": words("SELECT EXEC EXECUTE"),
    "UPDATE": words("SET"),
    "WITH": _DML,
    "ALTER": words("ALTER DROP SET"),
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
