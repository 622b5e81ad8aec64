"""A file into statements, and a statement into the plain ones that it runs."""

import re
from collections.abc import Iterator

from harvester.dialects import rules
from harvester.dialects.lexicon import Lexicon
from harvester.scripts.lexer import uncommented
from harvester.scripts.procedural import constant_sql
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
    return list(_parts(text.removeprefix("\ufeff"), lexicon, False, 0))


def _parts(text: str, lexicon: Lexicon, conditional: bool, depth: int) -> Iterator[Part]:
    for _, parts in ScriptWalk(text, lexicon).statements():
        for part in parts:
            inner = constant_sql(part.sql, lexicon) if depth < MAX_QUOTING else None
            if inner is None:
                yield Part(part.sql, conditional or part.conditional)
            else:
                yield from _parts(inner, body_lexicon(lexicon), conditional or part.conditional, depth + 1)
