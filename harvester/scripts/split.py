"""A file into statements, and a statement into the plain ones that it runs."""

import re
from collections.abc import Iterator

from harvester.dialects import rules
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.dynamic import constant_sql
from harvester.scripts.lexer import uncommented
from harvester.scripts.procedural import Returns
from harvester.scripts.script import Part, ScriptWalk, body_lexicon

MAX_QUOTING = 8  # SQL in a string in a string…

_PLAIN_START = re.compile(r"(?:select|with|insert|create|merge|update|delete|drop|alter|truncate)\s", re.I)


def split_statements(text: str, dialect: str) -> list[str]:
    """The top-level statements, without their semicolons. Blocks stay whole, and a client's lines go."""
    return [sql for sql, _ in ScriptWalk(text.removeprefix("\ufeff"), rules(dialect).lexicon).statements()]


def split_script(text: str, dialect: str) -> list[Part]:
    """The plain statements that `text` runs or may run, in order."""
    lexicon = rules(dialect).lexicon
    sql = uncommented(text, lexicon).strip().rstrip(";")
    if ";" not in sql and "\\" not in sql and _PLAIN_START.match(sql) and lexicon.scripting != "batches":
        return [Part(sql)]
    return list(_parts(text.removeprefix("\ufeff"), lexicon, Part(""), 0))


def split_body(text: str, lexicon: Lexicon, returns: Returns) -> list[Part]:
    """The same for the body of a routine."""
    return list(_parts(text, lexicon, Part(""), 0, returns))


def _parts(
    text: str, lexicon: Lexicon, outer: Part, depth: int, returns: Returns | None = None
) -> Iterator[Part]:
    for _, parts in ScriptWalk(text, lexicon, returns).statements():
        for sql, conditional, guard in parts:
            part = Part(sql, conditional or outer.conditional, guard or outer.guard)
            inner = constant_sql(sql, lexicon) if depth < MAX_QUOTING else None
            yield from [part] if inner is None else _parts(inner, body_lexicon(lexicon), part, depth + 1)
